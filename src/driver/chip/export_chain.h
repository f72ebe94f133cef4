// Running the parts of an exported model one after another, and comparing them with the original.
#pragma once

#include <set>

#include "formats/onnx/import.h"
#include "runtime/session.h"

namespace headrace {

using TensorsByName = std::map<std::string, Tensor>;

// An ONNX model in float, exactly as its nodes say: no pass rewrites it.
class SourceRunner {
 public:
  SourceRunner(SourceModel model, ParseOptions options, int threads);

  // Takes its inputs from `tensors`, and adds its outputs.
  void run(TensorsByName& tensors);

 private:
  void prepare(const TensorsByName& examples);

  SourceModel model_;
  ParseOptions options_;
  int threads_;
  std::map<std::string, Shape> shapes_;  // of the inputs that the session is for
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::unique_ptr<Session> session_;
};

// The signal-to-noise ratio of each of a model's outputs, on its worst sample. An output that follows a
// choice, such as an ArgMax, is judged on its median sample instead, since rounding alone flips a near tie.
class OutputRatios {
 public:
  explicit OutputRatios(const SourceModel& whole);

  void add(const TensorsByName& original, const TensorsByName& exported);
  // The output and its ratio in dB, which is infinite if all are the same.
  std::pair<std::string, double> worst() const;

 private:
  std::set<std::string> ranked_;  // the tensors in which rounding may change the order of the values
  std::set<std::string> chosen_;
  std::map<std::string, std::vector<double>> ratios_;  // by output, for each sample
};

}  // namespace headrace
