// The commands that take effect. Each reads one call into the translation.
#pragma once

#include "dfc/script/layers.h"
#include "formats/archive/archive.h"

namespace headrace {

// Scripts part of the way through their translation. A later line overrides an earlier one.
struct ScriptTranslation {
  Reporter& reporter;
  ScriptLayers layers;
  const ModelScript* script = nullptr;  // the one being read
  Directives directives;

  // These depend on one another, so settle_levels turns them into directives at the end.
  std::optional<int> optimization_level;
  std::optional<int> compression_level;
  std::optional<bool> finetunes;
  std::optional<bool> adarounds;

  std::set<std::string> approximations;

  // Says how the effect differs from the vendor's, unless that has been said.
  void approximate(const TextPlace& place, const std::string& how);
};

void read_normalization(ScriptCall& call, ScriptTranslation& translation);
void read_input_conversion(ScriptCall& call, ScriptTranslation& translation);
void read_resize(ScriptCall& call, ScriptTranslation& translation);
void read_output_activation(ScriptCall& call, ScriptTranslation& translation);
void read_logits_layer(ScriptCall& call, ScriptTranslation& translation);
void read_nms_postprocess(ScriptCall& call, ScriptTranslation& translation);

void read_quantization_param(ScriptCall& call, ScriptTranslation& translation);
void read_flavor(ScriptCall& call, ScriptTranslation& translation);
void read_calibration(ScriptCall& call, ScriptTranslation& translation);
void read_compression_params(ScriptCall& call, ScriptTranslation& translation);
void read_globals(ScriptCall& call, ScriptTranslation& translation);
void read_equalization(ScriptCall& call, ScriptTranslation& translation);
void read_activation_clipping(ScriptCall& call, ScriptTranslation& translation);
void read_weights_clipping(ScriptCall& call, ScriptTranslation& translation);
void read_bias_correction(ScriptCall& call, ScriptTranslation& translation);
void read_finetune(ScriptCall& call, ScriptTranslation& translation);
void read_adaround(ScriptCall& call, ScriptTranslation& translation);
void settle_levels(ScriptTranslation& translation, int64_t parameters);

void read_performance_param(ScriptCall& call, ScriptTranslation& translation);
void read_resources_param(ScriptCall& call, ScriptTranslation& translation);
void read_context_switch_param(ScriptCall& call, ScriptTranslation& translation);
void read_context(ScriptCall& call, ScriptTranslation& translation);

// The path that a call of `nms_postprocess` gives for its JSON file.
std::optional<GivenValue> nms_config_path(ScriptCall& call);

}  // namespace headrace
