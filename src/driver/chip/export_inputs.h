// The calibration data of an export, as the chip is to be given it and as the model itself takes it.
#pragma once

#include "dfc/surgery/parts.h"
#include "driver/calibration.h"
#include "driver/chip/export_chain.h"
#include "driver/network.h"

namespace headrace {

class ExportInputs {
 public:
  // Opens and audits the data. `network` and `program` are the archive's, and `parts` its repaired model's.
  ExportInputs(const Archive& archive, const Network& network, const Program& program,
               std::span<const ModelPart> parts, const Options& options, Reporter& reporter);

  struct Sample {
    TensorsByName own;    // what the ONNX file takes
    TensorsByName given;  // what the exported parts take, with their scripts
  };
  int64_t count() const { return data_.samples.count; }
  Sample load(int64_t index) const;

  // Whether the first chip part reads the inputs as they come, so that its script can prepare them.
  bool are_prepared_on_chip() const { return are_prepared_on_chip_; }
  struct Origin {
    std::string input;
    bool is_transposed = false;  // from NHWC to NCHW
  };
  // The input that such a part's port stands for, or null if nothing prepares it there.
  const Origin* origin_of(const std::string& port) const;
  // The model's normalization, if the chip is to do it and no script does already.
  const std::optional<InputEdit>& added_normalization() const { return added_normalization_; }
  // How images become the first of `given`; empty if that is not known.
  const std::string& preparation() const { return preparation_; }
  // Whether the input is given as pixels that are all whole numbers of 0..255.
  bool is_bytes(const std::string& input) const { return are_bytes_ && input == inputs_[0].name; }

 private:
  void find_chip_ports(const Archive& archive, std::span<const ModelPart> parts);
  void plan_preparation(const Archive& archive, const Program& program);

  std::vector<PortType> inputs_;
  CalibrationData data_;
  std::optional<Graph> steps_;  // those of the user's script
  std::map<std::string, Origin> ports_;
  bool are_prepared_on_chip_ = false;
  bool are_bytes_ = false;
  bool has_channels_last_ = false;
  std::optional<InputEdit> added_normalization_;
  std::string preparation_;
};

}  // namespace headrace
