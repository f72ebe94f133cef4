#include "dfc/script/command_table.h"

#include <algorithm>

namespace headrace {

std::span<const ScriptCommand> script_commands() {
  static const std::vector<ScriptCommand> kCommands = {
      {"normalization", read_normalization, "mean, std, layer"},
      {"input_conversion", read_input_conversion, "layer, conversion_type", "emulator_support"},
      {"resize", read_resize, "layer, resize_shapes", "resize_method, pixels_mode, engine"},
      {"change_output_activation", read_output_activation, "layer, activation"},
      {"logits_layer", read_logits_layer, "layer, activation, axis, engine"},
      {"nms_postprocess", read_nms_postprocess,
       "config_path, meta_arch, engine, classes, nms_scores_th, nms_iou_th, max_proposals_per_class, "
       "bbox_decoding_only",
       "image_dims, regression_length"},

      {"quantization_param", read_quantization_param,
       "layers, precision_mode, force_range_in, force_range_index, force_range_out",
       "bias_mode, weight_group_size, max_elementwise_feed_repeat, activation_fit"},
      {"model_optimization_flavor", read_flavor, "optimization_level, compression_level", "batch_size"},
      {"model_optimization_config(calibration)", read_calibration, "calibset_size", "batch_size"},
      {"model_optimization_config(compression_params)", read_compression_params, "auto_4bit_weights_ratio",
       "auto_16bit_weights_ratio"},
      {"model_optimization_config(globals)", read_globals, "output_16bit",
       "multiproc_policy, output_encoding_vector"},
      {"pre_quantization_optimization(equalization)", read_equalization, "policy, layers",
       "equalization_target"},
      {"pre_quantization_optimization(activation_clipping)", read_activation_clipping,
       "layers, mode, clipping_values", "recollect_stats"},
      {"pre_quantization_optimization(weights_clipping)", read_weights_clipping,
       "layers, mode, clipping_values"},
      {"post_quantization_optimization(bias_correction)", read_bias_correction, "policy, layers"},
      {"post_quantization_optimization(finetune)", read_finetune, "policy, layers",
       "learning_rate, epochs, dataset_size, batch_size, loss_layer_names, loss_types, loss_factors, "
       "def_loss_type, warmup_epochs, meta_arch, train_scales"},
      {"post_quantization_optimization(adaround)", read_adaround, "policy, layers",
       "learning_rate, epochs, dataset_size, batch_size, mode"},

      {"performance_param", read_performance_param,
       "compiler_optimization_level, optimization_level, fps, optimize_for_batch", "optimize_for_power"},
      {"resources_param", read_resources_param,
       "max_utilization, max_control_utilization, max_compute_utilization, max_memory_utilization",
       "max_compute_16bit_utilization, max_apu_utilization, max_input_aligner_utilization, strategy"},
      {"context_switch_param", read_context_switch_param,
       "mode, max_utilization, max_control_utilization, max_compute_utilization, max_memory_utilization",
       "toposort_mode, slotter_chances, auto_partition_to_buckets, share_buckets_partition, "
       "berkitizer_min_size, berkitizer_bucket_size"},
      {"context", read_context, "layers"},

      // Workarounds for the vendor's arithmetic, and its checks.
      {"model_optimization_config(checker_cfg)"},
      {"model_optimization_config(negative_exponent)"},
      {"pre_quantization_optimization(decompose_conv_factor)"},
      {"pre_quantization_optimization(ew_add_fusing)"},
      {"pre_quantization_optimization(global_avgpool_reduction)"},
      {"pre_quantization_optimization(layer_norm_decomposition)"},
      {"pre_quantization_optimization(matmul_correction)"},
      {"pre_quantization_optimization(matmul_equalization)"},
      {"pre_quantization_optimization(se_optimization)"},
      {"set_seed"},
      {"transpose"},

      // Instructions to the vendor's mapper, and settings of its files.
      {"allocator_param"},
      {"bucket"},
      {"buffers"},
      {"compilation_param"},
      {"concat"},
      {"ddr"},
      {"defuse"},
      {"defuse_block"},
      {"format_conversion"},
      {"hef_param"},
      {"join"},
      {"l4_portal"},
      {"merge"},
      {"mux_demux"},
      {"network_group"},
      {"output_layer"},
      {"place"},
      {"platform_param"},
      {"remove_node"},
      {"shape_splitter"},
      {"shortcut"},
      {"spatial_reshape_flow_params"},
      {"transpose_concat"},
  };
  return kCommands;
}

bool is_command_group(const std::string& name) {
  return std::ranges::any_of(script_commands(), [prefix = name + "("](const ScriptCommand& command) {
    return command.name.starts_with(prefix);
  });
}

bool adds_a_layer(std::string_view name) {
  return name == "normalization" || name == "input_conversion" || name == "resize" || name == "logits_layer";
}

}  // namespace headrace
