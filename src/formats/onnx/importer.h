#pragma once

#include <utility>

#include "formats/onnx/import_budget.h"
#include "ir/graph.h"

namespace headrace {

// What an ONNX name stands for: a tensor, or a sequence whose length is known now.
struct Binding {
  std::vector<ValueId> values;
  bool is_sequence = false;
  bool has_nibbles = false;  // it is another name for a tensor of 4-bit integers
};

// The names of one ONNX graph, and through `outer` those of the graphs around it.
class Scope {
 public:
  explicit Scope(const SourceGraph& graph, Scope* outer = nullptr) : graph_(graph), outer_(outer) {}

  void bind(const std::string& name, ValueId value) { bind(name, Binding{{value}}); }
  // The first binding stands, so that a start tensor is not replaced by its producer's other work.
  void bind(const std::string& name, Binding binding) { bindings_.emplace(name, std::move(binding)); }
  const Binding* find(const std::string& name) const;
  // Whether the file gives the tensor 4 bits. It is held in 8.
  bool has_nibbles(const std::string& name) const;
  // Also looks outwards, and makes an initializer into a constant of `graph`.
  const Binding& resolve(const std::string& name, Graph& graph);

 private:
  const SourceGraph& graph_;
  Scope* outer_;
  std::map<std::string, Binding> bindings_;
};

// Adds ONNX nodes to a graph. What can be computed now becomes a constant, so shape arithmetic leaves no
// trace.
class Importer final : public Builder {
 public:
  Importer(Graph& graph, ImportBudget& budget) : graph_(graph), budget_(budget) {}

  const Type& type(ValueId value) const override { return graph_.type(value); }
  const Tensor* constant(ValueId value) const override { return graph_.constant(value); }
  ValueId add_constant(Tensor tensor) override;
  std::vector<ValueId> add_node(Op op, std::vector<ValueId> inputs) override;

  Graph& graph() { return graph_; }
  ImportBudget& budget() { return budget_; }
  // For the nodes added from now on. Returns the origins that were in force.
  std::vector<int> set_origins(std::vector<int> origins) {
    return std::exchange(origins_, std::move(origins));
  }
  const std::vector<int>& origins() const { return origins_; }
  void specialise_for(std::vector<Tensor> inputs) { examples_ = std::move(inputs); }

  // Throws Error if the node cannot be taken, with the reason as its message.
  void import_node(const SourceNode& node, Scope& scope);
  // Adds a subgraph's nodes in place, and returns its outputs.
  std::vector<ValueId> import_body(const SourceGraph& body, const std::vector<ValueId>& arguments,
                                   Scope& outer);

  // A named tensor in its stored type, and as we compute on it: with any float as float32.
  ValueId tensor(const std::string& name, Scope& scope);
  ValueId widened(ValueId value);

  // The value if it is constant, or what the example inputs make it.
  std::optional<Tensor> known(ValueId value) const;
  // The elements of a short int64 tensor, as far as they are known: the fixed axes of a shape that varies.
  std::vector<std::optional<int64_t>> known_elements(ValueId value) const;

 private:
  std::optional<std::vector<std::optional<int64_t>>> trace_elements(const Op& op,
                                                                    const std::vector<ValueId>& inputs) const;

  Graph& graph_;
  ImportBudget& budget_;
  std::vector<int> origins_;
  std::optional<std::vector<Tensor>> examples_;
  std::map<ValueId, ValueId> widened_;
  std::map<ValueId, std::vector<std::optional<int64_t>>> partly_known_;
};

}  // namespace headrace
