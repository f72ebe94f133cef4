#include "formats/onnx/read.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx.pb.h>

#include <algorithm>
#include <array>
#include <climits>
#include <deque>

#include "formats/onnx/read_tensor.h"

namespace headrace {
namespace {

// Of calls and subgraphs together.
constexpr int kMaxSourceDepth = 64;
// Functions that call each other twice could otherwise expand a tiny file without limit.
constexpr int64_t kMaxSourceNodes = 1'000'000;

// Fields that the schema we compile against may lack: Debian 12's does, and later ones do not.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

// The strings or messages that a message holds under a field number that our schema lacks.
std::vector<std::string> newer_fields(const std::string& unknown, int number) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(unknown.data()),
                                                static_cast<int>(unknown.size()));
  std::vector<std::string> found;
  while (const uint32_t tag = stream.ReadTag()) {
    const bool wanted = tag == Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED);
    if (!(wanted ? Wire::ReadBytes(&stream, &found.emplace_back()) : Wire::SkipField(&stream, tag))) break;
  }
  return found;
}

template <class Proto>
std::string overload_of(const Proto& proto, int number) {
  if constexpr (requires { proto.overload(); }) {
    return proto.overload();
  } else {
    return join(newer_fields(proto.unknown_fields(), number));
  }
}

// Each is an AttributeProto's bytes.
template <class Function>
std::vector<std::string> defaults_of(const Function& function) {
  std::vector<std::string> found = newer_fields(function.unknown_fields(), kFunctionDefaultsField);
  if constexpr (requires { function.attribute_proto(); }) {
    for (const auto& attribute : function.attribute_proto()) found.push_back(attribute.SerializeAsString());
  }
  return found;
}

std::string plain_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

template <class Imports>
std::map<std::string, int64_t> opsets_of(const Imports& imports) {
  std::map<std::string, int64_t> opsets;
  for (const auto& entry : imports) opsets[plain_domain(entry.domain())] = entry.version();
  return opsets;
}

SourcePort read_port(const onnx::ValueInfoProto& info) {
  SourcePort port = {info.name()};
  const onnx::TypeProto& type = info.type();
  if (!type.has_tensor_type()) {
    if (type.value_case() != onnx::TypeProto::VALUE_NOT_SET) {
      port.other_type = type.has_sequence_type()   ? "sequence"
                        : type.has_optional_type() ? "optional"
                                                   : "map or sparse";
    }
    return port;
  }
  const int code = type.tensor_type().elem_type();
  port.dtype = dtype_from_onnx(code);
  if (!port.dtype && code != 0) port.other_type = onnx_type_name(code);
  if (!type.tensor_type().has_shape()) return port;
  port.shape.emplace();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    // Some exporters write -1 for a size that they do not know.
    const bool sized = dim.has_dim_value() && dim.dim_value() >= 0;
    port.shape->push_back({sized ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param()});
  }
  return port;
}

// How the nodes being read relate to the model: as they are, or as one call of a function.
struct CallSite {
  std::map<std::string, int64_t> opsets;
  std::string node_prefix;
  std::string tensor_prefix;
  std::map<std::string, std::string> arguments;
  std::map<std::string, Attribute> attributes;
  bool is_call = false;
};

struct ParsedModel {
  onnx::ModelProto proto;
  std::deque<onnx::AttributeProto> function_defaults;
};

class ModelReader {
 public:
  ModelReader(std::shared_ptr<ParsedModel> model, const std::string& path, size_t file_size)
      : model_(std::move(model)), tensors_(model_, path, file_size) {
    for (const onnx::FunctionProto& function : model_->proto.functions()) {
      const std::string overload = overload_of(function, kFunctionOverloadField);
      functions_[{plain_domain(function.domain()), function.name(), overload}] = &function;
    }
  }

  SourceModel read() {
    const onnx::ModelProto& proto = model_->proto;
    CallSite top = {opsets_of(proto.opset_import())};
    SourceModel model = {read_graph(proto.graph(), top), proto.producer_name(), top.opsets[""]};
    if (!proto.producer_version().empty()) model.producer += " " + proto.producer_version();
    for (const auto& entry : proto.metadata_props()) model.metadata[entry.key()] = entry.value();
    std::erase_if(model.graph.inputs,
                  [&](const SourcePort& port) { return model.graph.initializers.contains(port.name); });
    return model;
  }

 private:
  std::string counted(std::string text) {
    tensors_.count_bytes(sizeof(std::string) + text.size());
    return text;
  }

  std::string tensor_name(const CallSite& site, const std::string& name) {
    const auto argument = site.arguments.find(name);
    return counted(argument != site.arguments.end() ? argument->second
                   : name.empty()                   ? name
                                                    : site.tensor_prefix + name);
  }

  void count_node(const std::string& op, int depth) {
    if (++node_count_ > kMaxSourceNodes)
      throw Error("limit", cat("the model has more than ", kMaxSourceNodes, " nodes"));
    if (depth > kMaxSourceDepth) {
      throw Error("onnx-invalid", cat(ticked(op), " is nested more than ", kMaxSourceDepth,
                                      " deep, or is in a function that calls itself"));
    }
  }

  // An attribute that a call passes on is shared or copied, and costs as much as if it were written out.
  void count_again(const Attribute& attribute, int depth) {
    std::visit(
        [&]<class Held>(const Held& held) {
          if constexpr (std::is_same_v<Held, std::shared_ptr<const SourceGraph>>) {
            for (const SourceNode& node : held->nodes) {
              count_node(node.op, depth);
              for (const auto& [name, inner] : node.attributes) count_again(inner, depth + 1);
            }
          } else if constexpr (std::is_same_v<Held, std::vector<std::string>>) {
            for (const std::string& item : held) counted(item);
          } else if constexpr (requires { held[0]; }) {
            tensors_.count_bytes(held.size() * sizeof held[0]);
          }
        },
        attribute);
  }

  SourceGraph read_graph(const onnx::GraphProto& proto, const CallSite& site) {
    SourceGraph graph;
    for (const auto& tensor : proto.initializer()) {
      graph.initializers[tensor_name(site, tensor.name())] = tensors_.read(tensor);
      if (holds_nibbles(tensor)) graph.four_bit_initializers.push_back(tensor_name(site, tensor.name()));
    }
    for (const auto& tensor : proto.sparse_initializer())
      graph.initializers[tensor_name(site, tensor.values().name())] = tensors_.read(tensor);
    for (const auto& info : proto.input())
      graph.inputs.emplace_back(read_port(info)).name = tensor_name(site, info.name());
    for (const auto& info : proto.output())
      graph.outputs.emplace_back(read_port(info)).name = tensor_name(site, info.name());
    for (const auto& node : proto.node()) read_node(node, site, graph);
    normalize(graph);
    return graph;
  }

  template <class Stored>
  Attribute tensor_attribute(const Stored& stored) {
    return std::visit([](auto read) { return Attribute(std::move(read)); }, tensors_.read(stored));
  }

  Attribute read_attribute(const onnx::AttributeProto& proto, const CallSite& site) {
    using Proto = onnx::AttributeProto;
    switch (proto.type()) {
      case Proto::INT: return proto.i();
      case Proto::FLOAT: return proto.f();
      case Proto::STRING: return proto.s();
      case Proto::TENSOR: return tensor_attribute(proto.t());
      case Proto::SPARSE_TENSOR: return tensor_attribute(proto.sparse_tensor());
      case Proto::INTS: return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
      case Proto::FLOATS: return std::vector<float>(proto.floats().begin(), proto.floats().end());
      case Proto::STRINGS: return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
      case Proto::GRAPH: return std::make_shared<const SourceGraph>(read_graph(proto.g(), site));
      default: return Unreadable{Proto::AttributeType_Name(proto.type())};
    }
  }

  void read_node(const onnx::NodeProto& proto, const CallSite& site, SourceGraph& graph) {
    count_node(proto.op_type(), ++depth_);
    tensors_.count_bytes(sizeof(SourceNode));
    SourceNode node = {proto.name(), proto.op_type(), plain_domain(proto.domain())};
    if (site.is_call) node.name = counted(site.node_prefix + (node.name.empty() ? node.op : node.name));
    if (const auto opset = site.opsets.find(node.domain); opset != site.opsets.end())
      node.opset = opset->second;
    for (const std::string& input : proto.input()) node.inputs.push_back(tensor_name(site, input));
    for (const std::string& output : proto.output()) node.outputs.push_back(tensor_name(site, output));
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      if (node.op == "Constant" && !node.outputs.empty() && holds_nibbles(attribute.t()))
        graph.four_bit_initializers.push_back(node.outputs[0]);
      if (attribute.ref_attr_name().empty()) {
        node.attributes[attribute.name()] = read_attribute(attribute, site);
      } else if (const auto given = site.attributes.find(attribute.ref_attr_name());
                 given != site.attributes.end()) {
        count_again(given->second, depth_ + 1);
        node.attributes[attribute.name()] = given->second;
      }
    }
    const auto function = functions_.find({node.domain, node.op, overload_of(proto, kNodeOverloadField)});
    if (function == functions_.end()) {
      graph.nodes.push_back(std::move(node));
    } else {
      expand_call(node, *function->second, site, graph);
    }
    --depth_;
  }

  void expand_call(const SourceNode& call, const onnx::FunctionProto& function, const CallSite& caller,
                   SourceGraph& graph) {
    tensors_.count_bytes(function.ByteSizeLong());
    CallSite site = {opsets_of(function.opset_import()),
                     (call.name.empty() ? call.op : call.name) + "/",
                     cat(call.op, "#", node_count_, "/"),
                     {},
                     call.attributes,
                     true};
    for (const auto& [domain, version] : caller.opsets) site.opsets.emplace(counted(domain), version);
    for (const std::string& bytes : defaults_of(function)) {
      onnx::AttributeProto& fallback = model_->function_defaults.emplace_back();
      if (fallback.ParseFromString(bytes))
        site.attributes.emplace(fallback.name(), read_attribute(fallback, caller));
    }
    for (int i = 0; i < function.input_size(); ++i)
      site.arguments[function.input(i)] = i < std::ssize(call.inputs) ? call.inputs[i] : "";
    for (int i = 0; i < std::min<int64_t>(function.output_size(), std::ssize(call.outputs)); ++i) {
      // A result that is also an argument, or another result, has a name already.
      if (call.outputs[i].empty() || site.arguments.emplace(function.output(i), call.outputs[i]).second)
        continue;
      graph.nodes.push_back({counted(site.node_prefix + "Identity"),
                             "Identity",
                             "",
                             site.opsets[""],
                             {tensor_name(site, function.output(i))},
                             {call.outputs[i]}});
    }
    for (const onnx::NodeProto& node : function.node()) read_node(node, site, graph);
  }

  std::shared_ptr<ParsedModel> model_;
  TensorReader tensors_;
  std::map<std::array<std::string, 3>, const onnx::FunctionProto*>
      functions_;  // by domain, name and overload
  int64_t node_count_ = 0;
  int depth_ = 0;
};

}  // namespace

SourceModel parse_onnx(const Bytes& file, const std::string& path) {
  const auto model = std::make_shared<ParsedModel>();
  const bool parsed =
      file.size() <= INT_MAX && model->proto.ParseFromArray(file.data(), static_cast<int>(file.size()));
  if (!parsed || !model->proto.has_graph() || model->proto.opset_import().empty()) {
    // The first field of every ONNX file is its IR version.
    const bool begins_well = file.size() > 1 && file.text()[0] == '\x08';
    if (begins_well)
      throw Error("onnx-read", cat(ticked(path), " is a truncated or damaged ONNX file"),
                  "copy or export it again");
    throw Error("onnx-read", cat(ticked(path), file.size() == 0 ? " is empty" : " is not an ONNX file"),
                "headrace reads ONNX models, and its own .hra and .hrp files");
  }
  return ModelReader(model, path, file.size()).read();
}

}  // namespace headrace
