#include "llm/import/jinja.h"

#include <cstdlib>

#include "base/text.h"
#include "llm/import/jinja_values.h"

namespace headrace {
namespace jinja {
namespace {

class Renderer {
 public:
  explicit Renderer(Value variables) { scopes_.push_back(std::move(variables)); }

  std::string render(const JinjaNode& whole) && {
    evaluate(whole);
    return std::move(output_);
  }

 private:
  using Kind = JinjaNode::Kind;

  // A statement gives an undefined value, which prints as nothing.
  Value evaluate(const JinjaNode& node) {
    Value value = compute(node);
    charge(value, 0);
    return value;
  }

  void charge(const Value& value, int depth) {
    constexpr int kDeepest = 16;
    constexpr int64_t kCostOfValue = 16;
    budget_ -= kCostOfValue + (value.is_string() ? std::ssize(value.get_ref<const std::string&>()) : 0);
    if (budget_ < 0 || depth > kDeepest) throw TemplateFault("takes too long to run");
    if (!value.is_structured()) return;
    for (const Value& item : value) charge(item, depth + 1);
  }

  Value compute(const JinjaNode& node) {
    switch (node.kind) {
      case Kind::string: return node.text;
      case Kind::number: return std::strtoll(node.text.c_str(), nullptr, 10);
      case Kind::name: return variable(node.text) != nullptr ? *variable(node.text) : undefined();
      case Kind::list: return operands(node);
      case Kind::mapping: return mapping(node);
      case Kind::keyword: throw TemplateFault(cat("passes the argument ", ticked(node.text), " by name"));
      case Kind::item: return item_of(evaluate(node.parts[0]), evaluate(node.parts[1]));
      case Kind::slice: return slice_of(operands(node));
      case Kind::call: return call_function(node.text, operands(node));
      case Kind::method: return call_method(node.text, operands(node));
      case Kind::filter: return apply_filter(node.text, operands(node));
      case Kind::test: return passes_test(node.text, operands(node));
      case Kind::operation: return operation(node);
      case Kind::choice: return choose(node.parts);
      case Kind::block: print(node.parts); break;
      case Kind::assignment: assign(node); break;
      case Kind::loop: repeat(node); break;
    }
    return undefined();
  }

  Value* variable(const std::string& name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (scope->contains(name)) return &(*scope)[name];
    }
    return nullptr;
  }

  Value::array_t operands(const JinjaNode& node) {
    Value::array_t values;
    for (const JinjaNode& part : node.parts) values.push_back(evaluate(part));
    return values;
  }

  Value mapping(const JinjaNode& node) {
    Value object = Value::object();
    for (const JinjaNode& part : node.parts) {
      if (part.kind != Kind::keyword) throw TemplateFault("has a mapping with a value that has no name");
      object[part.text] = evaluate(part.parts[0]);
    }
    return object;
  }

  Value operation(const JinjaNode& node) {
    Value left = evaluate(node.parts[0]);
    if (node.text == "not") return !is_true(left);
    if (node.text != "and" && node.text != "or") return operate(node.text, left, evaluate(node.parts[1]));
    if (is_true(left) == (node.text == "or")) return left;
    return evaluate(node.parts[1]);
  }

  Value choose(const std::vector<JinjaNode>& parts) {
    size_t at = 0;
    for (; at + 1 < parts.size(); at += 2) {
      if (is_true(evaluate(parts[at]))) return evaluate(parts[at + 1]);
    }
    return at < parts.size() ? evaluate(parts[at]) : undefined();
  }

  void print(const std::vector<JinjaNode>& parts) {
    for (const JinjaNode& part : parts) output_ += printed(evaluate(part));
  }

  void assign(const JinjaNode& node) {
    Value value = evaluate(node.parts[0]);
    if (node.parts.size() == 1) {
      scopes_.back()[node.text] = std::move(value);
    } else if (Value* space = variable(node.text)) {
      (*space)[node.parts[1].text] = std::move(value);
    } else {
      throw TemplateFault(cat("has no namespace ", ticked(node.text)));
    }
  }

  // What a pass sets is gone by the next, unless it is in a namespace.
  void repeat(const JinjaNode& node) {
    if (node.text.find(',') != std::string::npos) throw TemplateFault(cat("unpacks ", ticked(node.text)));
    const Value items = apply_filter("list", Value::array_t(1, evaluate(node.parts[0])));
    const int64_t count = std::ssize(items);
    for (int64_t at = 0; at < count; ++at) {
      Value& scope = scopes_.emplace_back(Value::object());
      scope[node.text] = items[at];
      Value& loop = scope["loop"];
      loop["index0"] = at;
      loop["index"] = at + 1;
      loop["first"] = at == 0;
      loop["last"] = at + 1 == count;
      loop["length"] = count;
      charge(loop, 0);
      evaluate(node.parts[1]);
      scopes_.pop_back();
    }
  }

  std::vector<Value> scopes_;
  std::string output_;
  int64_t budget_ = 4'000'000;  // about the bytes of all the values that are made
};

}  // namespace
}  // namespace jinja

std::string render_chat(const JinjaNode& whole, std::span<const Message> messages,
                        const std::map<std::string, std::string>& variables, bool may_reason) {
  jinja::Value globals;
  for (const auto& [name, text] : variables) globals[name] = text;
  for (const char* name : {"true", "True", "add_generation_prompt"}) globals[name] = true;
  for (const char* name : {"false", "False"}) globals[name] = false;
  for (const char* name : {"none", "None", "tools", "documents"}) globals[name] = nullptr;
  if (!may_reason) globals["enable_thinking"] = false;
  for (const Message& message : messages) {
    jinja::Value& turn = globals["messages"].emplace_back();
    turn["role"] = message.role;
    turn["content"] = message.content;
  }
  try {
    return jinja::Renderer(std::move(globals)).render(whole);
  } catch (const nlohmann::json::exception&) {
    throw TemplateFault("uses a value of the wrong type");
  }
}

}  // namespace headrace
