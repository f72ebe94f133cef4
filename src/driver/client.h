// The stages as the vendor's ClientRunner steps through them, on an archive in memory: docs/client-runner.md.
// A step returns a new archive, so one that fails has changed nothing.
#pragma once

#include <mutex>

#include "base/reporter.h"
#include "dfc/client/nms_layout.h"
#include "driver/model.h"
#include "driver/options.h"

namespace headrace {

// `channel_axes` are those that the user has stated, by input name. Throws Error `input-name`.
Archive translate_model(const ModelSource& source, const Options& options,
                        const std::map<std::string, int>& channel_axes, Reporter& reporter);

// An archive of ours or the vendor's, as far as it has come. Throws Error `file-kind`.
Archive open_client_archive(const ModelSource& source, const Options& options);

// An archive can say that its script has been applied in float. That matters only to a runner which loads it.
void save_client_archive(Archive archive, bool is_fp_optimized, const std::string& path);
bool was_saved_fp_optimized(const Archive& archive);

// The script replaces the archive's own, or follows them. It is checked against the model at once.
Archive with_script(Archive archive, const ScriptSource& script, bool appends, Reporter& reporter);

// The bytes of the mapped program, with the warning that they are no HEF.
std::string compile_to_bytes(const Archive& archive, Reporter& reporter);

// The layers as the vendor's HN, in JSON. `is_scripted` says whether the model script has been applied.
std::string hn_of(const Archive& archive, bool is_scripted, Reporter& reporter);

// The float weights, as dfc/client/parameters.h shows them. A change to them discards the quantized model.
std::vector<NamedTensor> parameters_of(const Archive& archive);
Archive with_parameters(Archive archive, std::span<const NamedTensor> values, Reporter& reporter);

// The model as it was parsed; in float with its script's edits; and quantized.
HEADRACE_ENUM(ClientStage, native, fp_optimized, quantized)

// An input or an output, in the program's own layout.
struct ClientPort {
  std::string name;
  Type type;
  int channel_axis = -1;  // counted from the end
};

// One stage of a model, ready to run.
class ClientSession {
 public:
  // `score_threshold` overrides that of a script's `nms_postprocess`.
  ClientSession(const Archive& archive, ClientStage stage, std::optional<float> score_threshold,
                Reporter& reporter);

  const std::vector<ClientPort>& inputs() const { return inputs_; }
  const std::vector<ClientPort>& outputs() const { return outputs_; }
  // With `nms_postprocess`, the one output is as boxes_by_class gives it.
  std::vector<NamedTensor> run(std::span<const NamedTensor> arrays);

 private:
  Program program_;
  std::vector<ClientPort> inputs_;
  std::vector<ClientPort> outputs_;
  std::optional<NmsLayout> nms_;
  std::once_flag prepared_;
  std::unique_ptr<Model> model_;
};

}  // namespace headrace
