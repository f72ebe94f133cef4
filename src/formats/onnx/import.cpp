#include "formats/onnx/import.h"

#include <algorithm>
#include <set>

#include "formats/onnx/importer.h"
#include "formats/onnx/operators.h"

namespace headrace {
namespace {

enum class Side { start, end };

// The tensors at which a name cuts the graph: a tensor itself, or what a node reads or writes.
std::vector<std::string> tensors_at(const SourceGraph& graph, const std::vector<std::string>& names,
                                    Side side) {
  std::vector<std::string> tensors;
  for (const SourcePort& port : graph.inputs) tensors.push_back(port.name);
  for (const SourceNode& node : graph.nodes)
    tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  std::erase(tensors, "");

  std::vector<std::string> found;
  for (const std::string& name : names) {
    const auto node = std::ranges::find(graph.nodes, name, &SourceNode::name);
    if (node == graph.nodes.end() && std::ranges::count(tensors, name) == 0) {
      for (const SourceNode& candidate : graph.nodes) tensors.push_back(candidate.name);
      std::vector<std::string> near = near_matches(name, tensors);
      std::ranges::transform(near, near.begin(), ticked);
      throw Error(
          "node-name",
          cat("the model has no node or tensor ", ticked(name), " to ", side == Side::start ? "start" : "end",
              " at"),
          near.empty()
              ? "`headrace inspect` lists each layer's nodes; without this flag the cut is found for you"
              : cat("did you mean ", join(near, " or "), "?"));
    }
    for (const std::string& tensor : node == graph.nodes.end() ? std::vector{name}
                                     : side == Side::start     ? node->inputs
                                                               : node->outputs) {
      if (std::ranges::count(tensors, tensor) > 0 && std::ranges::count(found, tensor) == 0)
        found.push_back(tensor);
    }
  }
  return found;
}

class ModelImport {
 public:
  ModelImport(const SourceModel& model, const ParseOptions& options,
              const std::map<std::string, Tensor>& examples)
      : model_(model),
        source_(model.graph),
        options_(options),
        examples_(examples),
        inputs_(source_.inputs),
        outputs_(source_.outputs) {
    if (!options.end_nodes.empty()) choose_outputs();
    if (!options.start_nodes.empty()) choose_inputs();
    find_needed_nodes();
  }

  ImportedModel run() {
    ImportBudget budget(source_);
    Importer importer(result_.graph, budget);
    Scope scope(source_);
    add_inputs(importer, scope);
    for (int index = 0; index < std::ssize(source_.nodes); ++index) {
      if (result_.is_imported[index]) import_node(importer, scope, index);
    }
    if (!refusals_.empty()) {
      if (const SourcePort* port = overridden_port(); port != nullptr && misfits_ == refusals_.size()) {
        throw Error({Severity::error, "input-shape",
                     cat("the model was exported for input ", ticked(port->name), " of ",
                         to_string(port->shape.value_or(std::vector<SourceDim>())),
                         ", and does not work with another shape"),
                     refusals_, "export it again at the size that you want"});
      }
      throw Error(
          {Severity::error, "unsupported",
           cat("the model has ", count_of(std::ssize(refusals_), "node"), " that headrace cannot take"),
           refusals_, "docs/operators.md lists the ops; --end-node-names cuts the graph before a node"});
    }
    importer.set_origins({});
    for (const SourcePort& port : outputs_) add_output(importer, scope, port);
    result_.graph.remove_unused();
    return std::move(result_);
  }

 private:
  // An input whose size the file fixes, and the user has changed.
  const SourcePort* overridden_port() const {
    for (const SourcePort& port : inputs_) {
      const std::optional<Shape> given = given_shape(port);
      for (int axis = 0;
           given && port.shape && axis < std::min<int64_t>(given->rank(), std::ssize(*port.shape)); ++axis) {
        if ((*port.shape)[axis].size.value_or((*given)[axis]) != (*given)[axis]) return &port;
      }
    }
    return nullptr;
  }

  void choose_outputs() {
    outputs_.clear();
    for (const std::string& name : tensors_at(source_, options_.end_nodes, Side::end)) {
      const auto declared = std::ranges::find(source_.outputs, name, &SourcePort::name);
      outputs_.push_back(declared == source_.outputs.end() ? SourcePort{name} : *declared);
    }
  }

  // A tensor inside the graph gets its type from what comes before it, unless the user gives its shape.
  void choose_inputs() {
    std::vector<SourcePort> inputs;
    const std::vector<std::string> starts = tensors_at(source_, options_.start_nodes, Side::start);
    const bool has_unnamed_shape = starts.size() == 1 && options_.input_shapes.contains("");
    for (const std::string& name : starts) {
      if (const auto declared = std::ranges::find(source_.inputs, name, &SourcePort::name);
          declared != source_.inputs.end()) {
        inputs.push_back(*declared);
      } else if (has_unnamed_shape || options_.input_shapes.contains(name)) {
        inputs.push_back({name, DType::float32});
      } else if (const TensorFacts facts = facts_of_inner(name); !facts.constant) {
        inputs.push_back({name, facts.type.dtype, {}, std::vector<SourceDim>()});
        for (int axis = 0; axis < facts.type.shape.rank(); ++axis) {
          inputs.back().shape->push_back(
              {facts.type.shape.dim(axis).fixed ? std::optional(facts.type.shape[axis]) : std::nullopt});
        }
      }
    }
    inputs_ = std::move(inputs);
  }

  TensorFacts facts_of_inner(const std::string& tensor) const {
    ParseOptions before = {options_.input_shapes, {}, {source_.nodes[producers_of(source_).at(tensor)].name}};
    std::erase_if(before.input_shapes, [&](const auto& entry) { return !is_model_input(entry.first); });
    try {
      return import_onnx(model_, before).tensors.at(tensor);
    } catch (const Error& error) {
      throw error.with_detail(
          cat("met while working out the shape of ", ticked(tensor), ", which --input-shape can give"));
    }
  }

  bool is_model_input(const std::string& name) const {
    return std::ranges::count(source_.inputs, name, &SourcePort::name) > 0;
  }

  void find_needed_nodes() {
    std::set<std::string> needed;
    for (const SourcePort& port : outputs_) needed.insert(port.name);
    const auto must_be_computed = [&](const std::string& tensor) {
      return needed.contains(tensor) && std::ranges::count(inputs_, tensor, &SourcePort::name) == 0;
    };
    result_.is_imported.resize(source_.nodes.size());
    for (auto index = std::ssize(source_.nodes); index-- > 0;) {
      const SourceNode& node = source_.nodes[index];
      if (!std::ranges::any_of(node.outputs, must_be_computed)) continue;
      result_.is_imported[index] = true;
      for (const std::string& tensor : node.tensors_read()) needed.insert(tensor);
    }
    if (options_.start_nodes.empty() && options_.end_nodes.empty()) return;
    for (const SourcePort& port : source_.inputs) {
      if (must_be_computed(port.name)) inputs_.push_back(port);
    }
    std::erase_if(inputs_, [&](const SourcePort& port) { return !needed.contains(port.name); });
  }

  std::optional<Shape> given_shape(const SourcePort& port) const {
    if (const auto example = examples_.find(port.name); example != examples_.end())
      return example->second.shape();
    auto given = options_.input_shapes.find(port.name);
    if (given == options_.input_shapes.end() && inputs_.size() == 1) given = options_.input_shapes.find("");
    if (given == options_.input_shapes.end()) return std::nullopt;
    const Shape shape(given->second);
    if (port.shape && std::ssize(*port.shape) != shape.rank()) {
      throw Error("input-shape",
                  cat("input ", ticked(port.name), " is ", *port.shape, ", so it cannot be ", shape),
                  cat("give ", count_of(std::ssize(*port.shape), "size")));
    }
    return shape;
  }

  // An axis takes the size that the user gave to its symbol elsewhere. Failing that, a batch becomes 1.
  std::optional<Shape> declared_shape(const SourcePort& port, const std::map<std::string, int64_t>& symbols) {
    if (!port.shape) return std::nullopt;
    Shape shape;
    for (const SourceDim& dim : *port.shape) {
      const auto is_leading = [&](const SourcePort& other) {
        return !dim.symbol.empty() && other.shape && other.shape->size() > 1 &&
               other.shape->front().symbol == dim.symbol;
      };
      if (dim.size || symbols.contains(dim.symbol)) {
        shape.push_back(dim.size ? *dim.size : symbols.at(dim.symbol));
      } else if (shape.rank() == 0 || std::ranges::any_of(inputs_, is_leading)) {
        shape.push_back(1);
        result_.assumptions.push_back(
            cat("input ", ticked(port.name), " is ", *port.shape, ": its batch is taken as 1"));
      } else {
        return std::nullopt;
      }
    }
    return shape;
  }

  void check_shape_names() const {
    std::vector<std::string> names;
    for (const SourcePort& port : inputs_) names.push_back(ticked(port.name));
    for (const auto& [name, sizes] : options_.input_shapes) {
      if (name.empty() ? inputs_.size() == 1
                       : is_model_input(name) || std::ranges::count(inputs_, name, &SourcePort::name) > 0)
        continue;
      throw Error(
          "input-shape",
          name.empty() ? "a shape needs the name of its input" : cat("the model has no input ", ticked(name)),
          cat("its inputs are ", join(names)));
    }
  }

  void add_inputs(Importer& importer, Scope& scope) {
    check_shape_names();
    std::map<std::string, int64_t> symbols;
    for (const SourcePort& port : inputs_) {
      const std::optional<Shape> shape = given_shape(port);
      for (int axis = 0;
           shape && port.shape && axis < std::min<int64_t>(shape->rank(), std::ssize(*port.shape)); ++axis) {
        if (const std::string& symbol = (*port.shape)[axis].symbol; !symbol.empty())
          symbols[symbol] = (*shape)[axis];
      }
    }
    Diagnostic unknown = {Severity::error, "input-shape",
                          "the model's inputs have dynamic dimensions, and headrace needs their sizes"};
    std::vector<Tensor> examples;
    for (const SourcePort& port : inputs_) {
      if (!port.dtype) refuse_port("input", port);
      std::optional<Shape> shape = given_shape(port);
      if (!shape) shape = declared_shape(port, symbols);
      if (!shape) {
        unknown.details.push_back(
            cat("input ", ticked(port.name), port.shape ? cat(" is ", *port.shape) : " has no shape"));
        unknown.help += cat(unknown.help.empty() ? "pass" : "", " --input-shape ", printable(port.name), "=",
                            shape_to_fill_in(port));
        continue;
      }
      scope.bind(port.name, result_.graph.add_input(port.name, {*port.dtype, *shape}));
      result_.tensors[port.name] = {{*port.dtype, *shape}};
      if (examples_.contains(port.name)) examples.push_back(examples_.at(port.name));
    }
    if (!unknown.details.empty()) throw Error(unknown);
    if (!examples_.empty() && examples.size() == inputs_.size()) importer.specialise_for(std::move(examples));
  }

  static std::string shape_to_fill_in(const SourcePort& port) {
    if (!port.shape) return "N,N,...";
    std::vector<std::string> sizes;
    for (const SourceDim& dim : *port.shape)
      sizes.push_back(dim.size ? cat(*dim.size) : sizes.empty() ? "1" : "N");
    return join(sizes, ",");
  }

  [[noreturn]] static void refuse_port(std::string_view side, const SourcePort& port) {
    throw Error("unsupported",
                cat(side, " ", ticked(port.name), " has the type ",
                    port.other_type.empty() ? "undefined" : printable(port.other_type),
                    ", which headrace does not have"),
                "docs/operators.md lists the types");
  }

  // After a refusal the import goes on, so that the user hears of every such node at once.
  void import_node(Importer& importer, Scope& scope, int index) {
    const SourceNode& node = source_.nodes[index];
    const auto is_lost = [this](const std::string& tensor) { return lost_.contains(tensor); };
    try {
      find_operator(node);
      if (!std::ranges::any_of(node.tensors_read(), is_lost)) {
        importer.set_origins({index});
        importer.import_node(node, scope);
        record_outputs(node, scope);
        return;
      }
    } catch (const Error& error) {
      if (error.code() == "out-of-memory" || importer.budget().is_spent())
        throw error.with_detail(cat("at ", qualified_op(node), " ", ticked(node.name)));
      if (error.code() == "shape") ++misfits_;
      refusals_.push_back(cat(qualified_op(node), " ", ticked(node.name), ": ", error.diagnostic().message));
    }
    lost_.insert(node.outputs.begin(), node.outputs.end());
  }

  void record_outputs(const SourceNode& node, const Scope& scope) {
    for (const std::string& name : node.outputs) {
      const Binding* binding = scope.find(name);
      if (binding == nullptr || binding->values.empty()) continue;
      const ValueId value = binding->values.front();
      const Tensor* constant = result_.graph.constant(value);
      result_.tensors.emplace(name,
                              TensorFacts{result_.graph.type(value),
                                          constant != nullptr ? std::optional(*constant) : std::nullopt});
    }
  }

  void add_output(Importer& importer, Scope& scope, const SourcePort& port) {
    if (!port.other_type.empty()) refuse_port("output", port);
    try {
      const ValueId value = importer.tensor(port.name, scope);
      const bool converts = port.dtype && is_float(*port.dtype) && is_float(importer.dtype(value));
      result_.graph.add_output(port.name, converts ? importer.cast(value, *port.dtype) : value);
    } catch (const Error& error) {
      throw Error("onnx-invalid",
                  cat("output ", ticked(port.name), " cannot be computed: ", error.diagnostic().message));
    }
  }

  const SourceModel& model_;
  const SourceGraph& source_;
  const ParseOptions& options_;
  const std::map<std::string, Tensor>& examples_;
  std::vector<SourcePort> inputs_;
  std::vector<SourcePort> outputs_;
  ImportedModel result_;
  std::set<std::string> lost_;  // tensors that depend on a refused node
  std::vector<std::string> refusals_;
  size_t misfits_ = 0;  // the refusals that are about shapes
};

}  // namespace

ImportedModel import_onnx(const SourceModel& model, const ParseOptions& options,
                          const std::map<std::string, Tensor>& example_inputs) {
  if (model.graph.outputs.empty() && options.end_nodes.empty())
    throw Error("onnx-invalid", "the model has no outputs", "export it again");
  return ModelImport(model, options, example_inputs).run();
}

}  // namespace headrace
