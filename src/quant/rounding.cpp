#include "quant/rounding.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "quant/weights.h"

namespace headrace {
namespace {

// Column-major, with a column for each output.
using Matrix = Eigen::MatrixXf;
using Eigen::Index;

constexpr Index kOutputsPerTask = 32;
constexpr Index kBlock = 64;

// Inputs are ordered by rising variance and rounded from the last to the first, so that the errors that
// matter most have the most weights left to absorb them.
class Solver {
 public:
  Solver(const RoundingProblem& problem, const RoundingEffort& effort)
      : problem_(problem),
        effort_(effort),
        depth_(problem.depth),
        order_(depth_),
        gram_(depth_, depth_),
        highest_(highest_weight_code(problem.bits)) {
    const auto variance = [&](Index input) { return problem.gram[input * (depth_ + 1)]; };
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](Index input) { return std::pair(variance(input), input); });
    for (Index column = 0; column < depth_; ++column) {
      for (Index row = 0; row < depth_; ++row)
        gram_(row, column) = problem.gram[order_[column] * depth_ + order_[row]];
    }
    // Correlations seen in few observations are mostly chance, so they are shrunk. The constant is the
    // variance of a code's own rounding, which no input is without.
    const float shrinkage =
        0.002F + 0.1F * static_cast<float>(depth_) / static_cast<float>(problem.observations);
    gram_.diagonal().array() +=
        shrinkage * (gram_.diagonal().array() + gram_.diagonal().mean()) / 2 + 1.0F / 12;
    factor_.compute(gram_);
  }

  bool is_sound() const {
    return factor_.info() == Eigen::Success && factor_.matrixLLT().diagonal().allFinite();
  }

  void solve(Index first, Index count, Rounding& result) const {
    Matrix target = columns(problem_.weights, first, count);
    if (!problem_.inherited.empty()) target += factor_.solve(columns(problem_.inherited, first, count));
    const Eigen::VectorXf variances = gram_.diagonal();
    Eigen::VectorXf usual_steps(count);
    for (Index output = 0; output < count; ++output) {
      usual_steps[output] = choose_step({target.col(output).data(), static_cast<size_t>(depth_)},
                                        {variances.data(), static_cast<size_t>(depth_)}, problem_.bits);
    }

    constexpr std::array<float, 5> kRangeFactors = {1, 0.92F, 1.08F, 0.84F, 1.16F};
    Eigen::VectorXf least_errors = Eigen::VectorXf::Constant(count, INFINITY);
    for (const float range_factor : std::span(kRangeFactors).first(effort_.ranges)) {
      const Eigen::VectorXf steps = usual_steps * range_factor;
      const Matrix wanted = target * steps.cwiseInverse().asDiagonal();
      Matrix codes = round_with_feedback(wanted);
      const Eigen::VectorXf errors =
          effort_.passes > 0 ? descend(wanted, codes) : Eigen::VectorXf::Zero(count).eval();
      for (Index output = 0; output < count; ++output) {
        const float error = errors[output] * range_factor * range_factor;
        if (error >= least_errors[output]) continue;
        least_errors[output] = error;
        result.steps[first + output] = usable_scale(steps[output]);
        for (Index at = 0; at < depth_; ++at)
          result.codes[(first + output) * depth_ + order_[at]] = codes(at, output);
      }
    }
  }

 private:
  Matrix columns(const std::vector<float>& rows, Index first, Index count) const {
    Matrix picked(depth_, count);
    for (Index output = 0; output < count; ++output) {
      for (Index at = 0; at < depth_; ++at) picked(at, output) = rows[(first + output) * depth_ + order_[at]];
    }
    return picked;
  }

  float nearest(float code) const { return std::nearbyint(std::min(std::max(-highest_, code), highest_)); }

  // With gram = L Lᵀ, the error is |Lᵀ e|², whose term k depends only on e[k] and the errors after it.
  Matrix round_with_feedback(const Matrix& wanted) const {
    const Matrix& lower = factor_.matrixLLT();
    Matrix codes(depth_, wanted.cols());
    Matrix errors(depth_, wanted.cols());
    for (Index end = depth_; end > 0; end -= kBlock) {
      const Index begin = std::max<Index>(0, end - kBlock);
      const Matrix carried =
          lower.block(end, begin, depth_ - end, end - begin).transpose() * errors.bottomRows(depth_ - end);
      for (Index output = 0; output < wanted.cols(); ++output) {
        for (Index at = end - 1; at >= begin; --at) {
          const float nearby = lower.col(at)
                                   .segment(at + 1, end - at - 1)
                                   .dot(errors.col(output).segment(at + 1, end - at - 1));
          codes(at, output) =
              nearest(wanted(at, output) + (carried(at - begin, output) + nearby) / lower(at, at));
          errors(at, output) = wanted(at, output) - codes(at, output);
        }
      }
    }
    return codes;
  }

  // Returns each output's squared error, in steps.
  Eigen::VectorXf descend(const Matrix& wanted, Matrix& codes) const {
    Matrix slopes = gram_ * (wanted - codes);
    for (Index output = 0; output < wanted.cols(); ++output) {
      bool moved = true;
      for (int pass = 0; moved && pass < effort_.passes; ++pass) {
        moved = false;
        for (Index at = depth_ - 1; at >= 0; --at) {
          const float change =
              nearest(codes(at, output) + slopes(at, output) / gram_(at, at)) - codes(at, output);
          if (change == 0) continue;
          codes(at, output) += change;
          slopes.col(output) -= change * gram_.col(at);
          moved = true;
        }
      }
    }
    return (wanted - codes).cwiseProduct(slopes).colwise().sum().transpose();
  }

  const RoundingProblem& problem_;
  RoundingEffort effort_;
  Index depth_;
  std::vector<Index> order_;
  Matrix gram_;
  Eigen::LLT<Matrix> factor_;
  float highest_;
};

}  // namespace

std::optional<Rounding> solve_rounding(const RoundingProblem& problem, const RoundingEffort& effort,
                                       ThreadPool* pool) {
  for (const std::vector<float>* numbers : {&problem.weights, &problem.gram, &problem.inherited}) {
    if (!std::ranges::all_of(*numbers, [](float number) { return std::isfinite(number); }))
      return std::nullopt;
  }
  const Solver solver(problem, effort);
  if (!solver.is_sound()) return std::nullopt;
  Rounding result = {std::vector<float>(problem.weights.size()), std::vector<float>(problem.outputs, 1)};
  const auto solve_task = [&](int64_t task, int /*thread*/) {
    solver.solve(task * kOutputsPerTask, std::min(kOutputsPerTask, problem.outputs - task * kOutputsPerTask),
                 result);
  };
  const int64_t tasks = ceil_div(problem.outputs, kOutputsPerTask);
  if (pool != nullptr) {
    pool->for_each(tasks, solve_task);
  } else {
    for (int64_t task = 0; task < tasks; ++task) solve_task(task, 0);
  }
  return result;
}

bool factor_gram(std::span<float> gram, int64_t size) {
  // Read by columns, it is the lower triangle. Through a Ref it is factored in place.
  Eigen::Map<Matrix> stored(gram.data(), size, size);
  Eigen::Ref<Matrix> matrix(stored);
  const Eigen::LLT<Eigen::Ref<Matrix>> factor(matrix);
  return factor.info() == Eigen::Success && matrix.diagonal().allFinite();
}

}  // namespace headrace
