#include "dfc/surgery/repairs.h"

namespace headrace {

Repair to_host_after(const Survey& survey, const SourceNode& node) {
  return [&node, part = survey.parted().part_of(node)](SourceEditor& editor) {
    editor.move_later(node, part + 1);
  };
}

Repair to_host_before(const Survey& survey, const SourceNode& node) {
  return [&node, part = survey.parted().part_of(node)](SourceEditor& editor) {
    editor.move_earlier(node, part - 1);
  };
}

std::string float_constant(SourceEditor& editor, double value) {
  return editor.constant(Tensor::scalar(static_cast<float>(value)));
}

std::string with_number(SourceEditor& editor, const std::string& op, const std::string& x, double number) {
  return editor.add(op, {x, float_constant(editor, number)});
}

SourceEditor::Names slice_operands(SourceEditor& editor, const std::string& tensor, int64_t axis,
                                   int64_t start, int64_t end) {
  return {tensor, editor.integers({start}), editor.integers({end}), editor.integers({axis}),
          editor.integers({1})};
}

SourceEditor::Names norm_operands(SourceEditor& editor, const std::string& x, float epsilon,
                                  const std::function<std::string(const std::string&)>& mean) {
  const std::string centred = editor.add("Sub", {x, mean(x)});
  const std::string variance = mean(with_number(editor, "Pow", centred, 2));
  return {centred, editor.add("Sqrt", {with_number(editor, "Add", variance, epsilon)})};
}

}  // namespace headrace
