// Matrix products.
#include <algorithm>
#include <cctype>

#include "formats/onnx/operators.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

Results import_gemm(OnnxNode& n) {
  const ValueId left =
      n.flag("transA") && n.rank(n.input()) > 1 ? swapped_last_axes(n, n.input()) : n.input();
  const float alpha = n.number("alpha", 1);
  const float beta = n.number("beta", 1);
  const auto weighted = [&](ValueId x, float factor) {
    return factor == 1 ? x : n.cast(scaled(n, n.cast(x, DType::float32), factor), n.dtype(x));
  };
  std::optional<ValueId> addend;
  if (n.has_input(2) && beta != 0) addend = weighted(n.input(2), beta);
  ValueId product{};
  if (const Tensor* weights = n.constant(n.stored(1)); weights != nullptr && is_float(weights->dtype()) &&
                                                       weights->shape().rank() == 2 && weights->size() > 0) {
    // Weights that are already in our layout stay a view of the file.
    const ValueId rows = !n.flag("transB")                ? swapped_last_axes(n, n.input(1))
                         : size_of(weights->dtype()) == 2 ? n.stored(1)
                                                          : n.input(1);
    const int64_t outputs = n.shape(rows)[0];
    // Left apart, the bias of a single output would merge with a sigmoid after it, and pull that before the
    // cut.
    const bool is_bias = addend && alpha == 1 && n.constant(*addend) != nullptr &&
                         n.rank(*addend) <= n.rank(left) && n.shape(*addend).rows() == 1 &&
                         n.shape(*addend).channels() == outputs;
    if (is_bias) return n.add(Dense{}, {left, rows, n.reshape(*addend, {outputs})});
    product = n.add(Dense{}, {left, rows, filled(n, {outputs}, 0)});
  } else {
    product = matrix_product(n, left, n.flag("transB") ? swapped_last_axes(n, n.input(1)) : n.input(1));
  }
  product = weighted(product, alpha);
  return addend ? plus(n, product, *addend) : product;
}

// A tensor with a letter for each axis. The axes of an ellipsis are lettered '0', '1', ... from the last.
struct Lettered {
  ValueId value;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  int axis(char letter) const { return static_cast<int>(letters.find(letter)); }
};

std::string spelled_out(std::string term, int ellipsis_axes) {
  const size_t at = term.find("...");
  if (at != std::string::npos) term.erase(at, 3);
  expect(std::ranges::all_of(term, [](unsigned char letter) { return std::isalpha(letter) != 0; }),
         "its equation has the term ", ticked(term));
  for (int axis = 0; at != std::string::npos && axis < ellipsis_axes; ++axis)
    term.insert(at, 1, static_cast<char>('0' + axis));
  return term;
}

ValueId arranged(Builder& b, const Lettered& tensor, const std::string& letters) {
  std::vector<int> order;
  for (const char letter : letters) order.push_back(tensor.axis(letter));
  return b.transpose(tensor.value, order);
}

// Takes the diagonal for a repeated letter, and sums over the letters that nothing later needs.
Lettered simplified(Builder& b, Lettered tensor, const std::string& needed) {
  for (int axis = static_cast<int>(tensor.letters.size()) - 1; axis >= 0; --axis) {
    const char letter = tensor.letters[axis];
    const int rank = b.rank(tensor.value);
    if (const int twin = tensor.axis(letter); twin != axis) {
      const ValueId positions = integers(b, counting(fixed_sizes(b, tensor.value)[axis]));
      const ValueId diagonal =
          equal(b, along_axis(b, positions, twin, rank), along_axis(b, positions, axis, rank));
      tensor.value = where(b, diagonal, tensor.value, number(b, 0, b.dtype(tensor.value)));
    } else if (needed.find(letter) != std::string::npos) {
      continue;
    }
    tensor.value = squeezed(b, reduced(b, Reduction::sum, tensor.value, {axis}), {axis});
    tensor.letters.erase(axis, 1);
  }
  return tensor;
}

// One batched matrix product, over the letters that both have and nothing later needs.
Lettered contracted(Builder& b, Lettered left, Lettered right, const std::string& needed) {
  left = simplified(b, left, needed + right.letters);
  right = simplified(b, right, needed + left.letters);
  std::string batch, rows, depth, columns;
  for (const char letter : left.letters)
    (!right.has(letter) ? rows : needed.find(letter) != std::string::npos ? batch : depth) += letter;
  for (const char letter : right.letters) {
    if (!left.has(letter)) columns += letter;
  }
  const int batch_axes = static_cast<int>(batch.size());
  const auto matrices = [&](const Lettered& tensor, const std::string& down, const std::string& across) {
    std::vector<int> bounds = axes_from_front(counting(batch_axes + 1), kMaxRank + 1);
    bounds.insert(bounds.end(),
                  {batch_axes + static_cast<int>(down.size()), static_cast<int>(tensor.letters.size())});
    return regrouped(b, arranged(b, tensor, batch + down + across), bounds);
  };
  const ValueId product = matrix_product(b, matrices(left, rows, depth), matrices(right, depth, columns));
  std::vector<int64_t> sizes = fixed_sizes(b, product);
  sizes.resize(batch_axes);
  for (const char letter : rows) sizes.push_back(b.shape(left.value)[left.axis(letter)]);
  for (const char letter : columns) sizes.push_back(b.shape(right.value)[right.axis(letter)]);
  return {b.reshape(product, sizes), batch + rows + columns};
}

Results import_einsum(OnnxNode& n) {
  std::string equation = n.attribute<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string terms = equation.substr(0, arrow) + ",";
  std::vector<Lettered> tensors;
  std::string all_letters;
  int widest_ellipsis = 0;
  for (const ValueId input : n.inputs()) {
    expect(!terms.empty(), "its equation has too few terms");
    const std::string term = terms.substr(0, terms.find(','));
    terms.erase(0, term.size() + 1);
    const int ellipsis_axes = n.rank(input) - static_cast<int>(spelled_out(term, 0).size());
    tensors.push_back({input, spelled_out(term, ellipsis_axes)});
    expect(std::ssize(tensors.back().letters) == n.rank(input), "the term ", ticked(term),
           " does not fit the shape ", n.shape(input));
    widest_ellipsis = std::max(widest_ellipsis, ellipsis_axes);
    all_letters += tensors.back().letters;
  }
  expect(terms.empty(), "its equation has too many terms");

  std::string implied = "...";
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(all_letters, letter) == 1) implied += letter;
  }
  const std::string wanted =
      spelled_out(arrow == std::string::npos ? implied : equation.substr(arrow + 2), widest_ellipsis);
  Lettered result = tensors[0];
  for (size_t next = 1; next < tensors.size(); ++next) {
    std::string needed = wanted;
    for (size_t later = next + 1; later < tensors.size(); ++later) needed += tensors[later].letters;
    result = contracted(n, result, tensors[next], needed);
  }
  return arranged(n, simplified(n, result, wanted), wanted);
}

}  // namespace

std::vector<Operator> product_operators() {
  using enum Device;
  return {
      {"Einsum", import_einsum, npu},
      {"Gemm", import_gemm, npu},
      {"MatMul", [](OnnxNode& n) -> Results { return matrix_product(n, n.input(0), n.input(1)); }, npu},
  };
}

}  // namespace headrace
