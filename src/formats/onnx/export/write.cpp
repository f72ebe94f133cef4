#include "formats/onnx/export/write.h"

#include <onnx.pb.h>

#include <algorithm>
#include <climits>
#include <set>

namespace headrace {
namespace {

// These are newer than the schema that is compiled in, which has every field that they need.
constexpr int kUint4Code = 21;
constexpr int kInt4Code = 22;

// The oldest that has the opset, since tools refuse a file that is newer than they are.
int ir_version_for(int64_t opset) {
  int version = 7;
  for (const int first_opset : {15, 19, 21, 23, 24}) version += opset >= first_opset ? 1 : 0;
  return version;
}

void write_graph(const SourceGraph& graph, const std::string& name, onnx::GraphProto& proto);

void write_tensor(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(onnx_type_code(tensor.dtype())));
  for (const int64_t size : tensor.shape().sizes()) proto.add_dims(size);
  proto.set_raw_data(std::string(tensor.bytes().text()));
}

void pack_nibbles(onnx::TensorProto& proto) {
  const std::string& codes = proto.raw_data();
  std::string packed((codes.size() + 1) / 2, '\0');
  for (size_t at = 0; at < codes.size(); ++at)
    packed[at / 2] = static_cast<char>(packed[at / 2] | (codes[at] & 0xF) << (4 * (at % 2)));
  proto.set_data_type(proto.data_type() == onnx::TensorProto::UINT8 ? kUint4Code : kInt4Code);
  proto.set_raw_data(std::move(packed));
}

struct AttributeWriter {
  using Proto = onnx::AttributeProto;
  Proto& proto;

  Proto::AttributeType operator()(const Unreadable& lost) const {
    throw InternalError("writing " + lost.what);
  }
  Proto::AttributeType operator()(int64_t value) const {
    proto.set_i(value);
    return Proto::INT;
  }
  Proto::AttributeType operator()(float value) const {
    proto.set_f(value);
    return Proto::FLOAT;
  }
  Proto::AttributeType operator()(const std::string& value) const {
    proto.set_s(value);
    return Proto::STRING;
  }
  Proto::AttributeType operator()(const Tensor& value) const {
    write_tensor(value, *proto.mutable_t());
    return Proto::TENSOR;
  }
  Proto::AttributeType operator()(const std::vector<int64_t>& values) const {
    for (const int64_t value : values) proto.add_ints(value);
    return Proto::INTS;
  }
  Proto::AttributeType operator()(const std::vector<float>& values) const {
    for (const float value : values) proto.add_floats(value);
    return Proto::FLOATS;
  }
  Proto::AttributeType operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) proto.add_strings(value);
    return Proto::STRINGS;
  }
  Proto::AttributeType operator()(const std::shared_ptr<const SourceGraph>& body) const {
    write_graph(*body, proto.name(), *proto.mutable_g());
    return Proto::GRAPH;
  }
};

void write_port(const SourcePort& port, onnx::ValueInfoProto& proto) {
  proto.set_name(port.name);
  if (!port.dtype) return;
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(onnx_type_code(*port.dtype)));
  if (!port.shape) return;
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const SourceDim& dim : *port.shape) {
    onnx::TensorShapeProto::Dimension& written = *shape.add_dim();
    if (dim.size) written.set_dim_value(*dim.size);
    if (!dim.size && !dim.symbol.empty()) written.set_dim_param(dim.symbol);
  }
}

void write_graph(const SourceGraph& graph, const std::string& name, onnx::GraphProto& proto) {
  proto.set_name(name);
  for (const SourcePort& port : graph.inputs) write_port(port, *proto.add_input());
  for (const SourcePort& port : graph.outputs) write_port(port, *proto.add_output());
  for (const auto& [tensor_name, tensor] : graph.initializers) {
    onnx::TensorProto& written = *proto.add_initializer();
    written.set_name(tensor_name);
    write_tensor(std::get<Tensor>(tensor), written);
    if (std::ranges::count(graph.four_bit_initializers, tensor_name) > 0) pack_nibbles(written);
  }
  for (const SourceNode& node : graph.nodes) {
    onnx::NodeProto& written = *proto.add_node();
    written.set_name(node.name);
    written.set_op_type(node.op);
    if (!node.domain.empty()) written.set_domain(node.domain);
    for (const std::string& input : node.inputs) written.add_input(input);
    for (const std::string& output : node.outputs) written.add_output(output);
    for (const auto& [key, value] : node.attributes) {
      onnx::AttributeProto& attribute = *written.add_attribute();
      attribute.set_name(key);
      attribute.set_type(std::visit(AttributeWriter{attribute}, value));
    }
  }
}

}  // namespace

int64_t onnx_type_code(DType dtype) {
  int64_t code = 0;
  while (dtype_from_onnx(code) != dtype) ++code;
  return code;
}

std::string serialize_onnx(const SourceModel& model, const std::string& name) {
  onnx::ModelProto proto;
  proto.set_ir_version(ir_version_for(model.opset));
  proto.set_producer_name(model.producer);
  proto.add_opset_import()->set_version(model.opset);
  std::set<std::string> domains = {""};
  for (const SourceNode& node : model.graph.nodes) {
    if (!domains.insert(node.domain).second) continue;
    onnx::OperatorSetIdProto& imported = *proto.add_opset_import();
    imported.set_domain(node.domain);
    imported.set_version(node.opset);
  }
  for (const auto& [key, value] : model.metadata) {
    onnx::StringStringEntryProto& entry = *proto.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  write_graph(model.graph, name.empty() ? "model" : name, *proto.mutable_graph());
  if (const size_t size = proto.ByteSizeLong(); size > INT_MAX) {
    throw Error("export-size",
                cat("the model takes ", size >> 20, " MB, and an ONNX file holds at most 2048"),
                "export it in parts, with --start-node-names and --end-node-names");
  }
  return proto.SerializeAsString();
}

}  // namespace headrace
