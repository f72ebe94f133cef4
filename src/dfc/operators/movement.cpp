// Ways of moving, repeating and picking elements that DFC refuses or misreads.
#include <algorithm>

#include "dfc/operators/groups.h"

namespace headrace {
namespace {

// A 1x1 convolution whose output channel i is its input channel `sources[i]`.
void replace_by_channel_picks(SourceEditor& editor, const OpSite& site, const std::string& x,
                              const OpSite::Ints& sources) {
  const auto channels = std::ssize(sources);
  const OpSite::Ints kernel(site.output_sizes().size() - 2, 1);
  std::vector<float> weights(channels * channels);
  for (int64_t channel = 0; channel < channels; ++channel) weights[channel * channels + sources[channel]] = 1;
  editor.replace(
      site.node, "Conv",
      {x, editor.constant(Tensor::of(Shape{channels, channels}.followed_by(Shape(kernel)), weights))},
      {{"kernel_shape", kernel}});
}

std::optional<Match> inspect_backward_slice(const OpSite& site) {
  constexpr int64_t kMostChannels = 4096;
  const OpSite::Ints steps = site.listed("steps", 4);
  if (steps.empty() || std::ranges::min(steps) > 0) return std::nullopt;
  const OpSite::Ints sizes = site.sizes();
  const OpSite::Ints axes = site.listed("axes", 3);
  const Type* type = site.survey.type(site.input());
  const bool reverses_channels = (sizes.size() == 3 || sizes.size() == 4) && sizes == site.output_sizes() &&
                                 is_float(type->dtype) && sizes[1] <= kMostChannels &&
                                 (axes == OpSite::Ints{1} || axes == OpSite::Ints{1 - std::ssize(sizes)});
  if (!reverses_channels) return site.match("", site.move_to_host());
  return site.match("it reverses the channels", [site, channels = sizes[1]](SourceEditor& editor) {
    OpSite::Ints sources;
    for (int64_t channel = channels; channel-- > 0;) sources.push_back(channel);
    replace_by_channel_picks(editor, site, site.input(), sources);
  });
}

// pixel_unshuffle keeps the pixels of one channel together, and SpaceToDepth the channels of one pixel.
std::optional<Match> inspect_space_to_depth(const OpSite& site) {
  if (site.sizes().size() != 4) return std::nullopt;
  return site.match("", [site](SourceEditor& editor) {
    const OpSite::Ints to = site.output_sizes();
    const int64_t channels = site.sizes()[1];
    const int64_t block = site.integer("blocksize", 1);
    const std::string blocks =
        editor.add("Reshape", {site.input(), editor.integers({to[0], channels, to[2], block, to[3], block})});
    const std::string moved = editor.add("Transpose", {blocks}, {{"perm", OpSite::Ints{0, 1, 3, 5, 2, 4}}});
    if (channels == 1) {
      editor.replace(site.node, "Reshape", {moved, editor.integers(to)});
      return;
    }
    OpSite::Ints sources;
    for (int64_t channel = 0; channel < to[1]; ++channel)
      sources.push_back(channel % channels * block * block + channel / channels);
    replace_by_channel_picks(editor, site, editor.add("Reshape", {moved, editor.integers(to)}), sources);
  });
}

int64_t copied_position(const std::string& mode, int64_t position, int64_t length) {
  if (mode == "edge") return std::clamp<int64_t>(position, 0, length - 1);
  if (mode == "wrap") return (position + length) % length;
  return position < 0 ? -position : 2 * (length - 1) - position;
}

void write_pads_as_slices(const OpSite& site, SourceEditor& editor) {
  const OpSite::Ints sizes = site.sizes();
  const OpSite::Ints pads = site.listed("pads", 1);
  std::string x = site.input();
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    std::map<int64_t, std::string> lines;
    const auto line_for = [&](int64_t position) {
      const int64_t at = copied_position(site.text("mode", ""), position, sizes[axis]);
      if (!lines.contains(at)) lines[at] = editor.add("Slice", slice_operands(editor, x, axis, at, at + 1));
      return lines.at(at);
    };
    SourceEditor::Names pieces;
    for (int64_t position = -pads[axis]; position < 0; ++position) pieces.push_back(line_for(position));
    pieces.push_back(x);
    for (int64_t beyond = 0; beyond < pads[sizes.size() + axis]; ++beyond)
      pieces.push_back(line_for(sizes[axis] + beyond));
    if (pieces.size() > 1) x = editor.add("Concat", pieces, {{"axis", axis}});
  }
  editor.replace(site.node, "Identity", {x});
}

// Each line of padding is a Slice, so wide margins are better made on the host.
std::optional<Match> inspect_pad_mode(const OpSite& site) {
  constexpr int64_t kWidestMargin = 8;
  const std::string mode = site.text("mode", "constant");
  if (mode == "constant") return std::nullopt;
  const OpSite::Ints sizes = site.sizes();
  const OpSite::Ints pads = site.listed("pads", 1);
  bool can_slice = !sizes.empty() && pads.size() == 2 * sizes.size() && site.input(3).empty();
  for (size_t index = 0; can_slice && index < pads.size(); ++index)
    can_slice = pads[index] >= 0 && pads[index] < sizes[index % sizes.size()] + (mode == "reflect" ? 0 : 1);
  Repair repair = site.move_to_host();
  if (can_slice && (!repair || std::ranges::max(pads) <= kWidestMargin))
    repair = [site](SourceEditor& editor) { write_pads_as_slices(site, editor); };
  return site.match(cat("its mode is ", mode), repair);
}

std::optional<Match> inspect_resize_mode(const OpSite& site) {
  if (site.text("mode", "") != "cubic") return std::nullopt;
  Match match = site.match("", site.move_to_host());
  if (match.repair) return match;
  match.is_approximate = true;
  match.repair = [site](SourceEditor& editor) {
    SourceNode& node = editor.change(site.node);
    node.attributes["mode"] = std::string("linear");
    node.attributes.erase("exclude_outside");
  };
  return match;
}

bool broadcasts_without(const OpSite& expand, const SourceNode& reader) {
  const OpSite site(expand.survey, reader);
  if (!is_op_among(reader.op, "Add Sub Mul Div")) return false;
  const size_t other = site.input(0) == expand.output() ? 1 : 0;
  const std::string& tensor = reader.inputs[other];
  return site.constant(other) == nullptr && expand.survey.producer(tensor, "Expand") == nullptr &&
         site.sizes(other) == site.output_sizes();
}

// Left alone are the L2 norm as PyTorch writes it, which compiles, and repeats of attention's heads, at
// rank 5.
std::optional<Match> inspect_expand(const OpSite& site) {
  const OpSite::Ints from = site.sizes();
  const OpSite::Ints to = site.output_sizes();
  const std::optional<OpSite> floor = site.before("Clip");
  if (to.size() > 4 || (floor && floor->before("ReduceL2"))) return std::nullopt;
  const auto broadcasts = [&](const SourceNode* reader) { return broadcasts_without(site, *reader); };
  if (!to.empty() && (from == to || (!site.survey.is_output(site.output()) &&
                                     std::ranges::all_of(site.survey.consumers(site.output()), broadcasts))))
    return site.match(
        "", [site](SourceEditor& editor) { editor.replace(site.node, "Identity", {site.input()}); });
  if (from.size() != 4 || to.size() != 4 || from[0] != to[0] ||
      !is_float(site.survey.type(site.input())->dtype))
    return site.match("", site.move_to_host());
  return site.match("", [site, from, to](SourceEditor& editor) {
    std::string x = site.input();
    if (from[1] != to[1]) {
      const Tensor ones = Tensor::of({to[1], 1, 1, 1}, std::vector<float>(to[1], 1));
      x = editor.add("Conv", {x, editor.constant(ones)}, {{"kernel_shape", OpSite::Ints{1, 1}}});
    }
    if (from[2] != to[2] || from[3] != to[3]) {
      const OpSite::Ints scales = {1, 1, to[2] / from[2], to[3] / from[3]};
      x = editor.add("Resize", {x, "", editor.constant(Tensor::of(scales).cast(DType::float32))},
                     {{"coordinate_transformation_mode", std::string("asymmetric")},
                      {"nearest_mode", std::string("floor")}});
    }
    editor.replace(site.node, "Identity", {x});
  });
}

void write_extreme_as_pool(const OpSite& site, SourceEditor& editor) {
  const bool is_minimum = site.node.op == "ReduceMin";
  const auto negated = [&](const std::string& x) { return with_number(editor, "Mul", x, -1); };
  OpSite::Ints kernel = {1, 1};
  for (const int64_t axis : site.reduced_axes()) kernel[axis - 2] = site.sizes()[axis];
  std::string x = editor.add("MaxPool", {is_minimum ? negated(site.input()) : site.input()},
                             {{"kernel_shape", kernel}, {"strides", kernel}});
  if (is_minimum) x = negated(x);
  if (site.integer("keepdims", 1) != 0) {
    editor.replace(site.node, "Identity", {x});
  } else if (site.reduced_axes().size() == 2) {
    editor.replace(site.node, "Flatten", {x});
  } else {
    editor.replace(site.node, "Reshape", {x, editor.integers(site.output_sizes())});
  }
}

// After a Transpose or a MatMul the last axis may be DFC's channels, and nothing is known to fail.
std::optional<Match> inspect_extreme(const OpSite& site) {
  const OpSite::Ints axes = site.reduced_axes();
  if (axes.empty()) return std::nullopt;
  const bool may_be_channels =
      axes == OpSite::Ints{3} && (site.before("Transpose MatMul") || site.after("Sub"));
  const bool is_spatial = site.sizes().size() == 4 && axes.back() >= 2 && !may_be_channels;
  if (!is_spatial && site.integer("keepdims", 1) != 0) return std::nullopt;
  Repair repair = site.move_to_host();
  if (!repair && is_spatial && axes.front() >= 2)
    repair = [site](SourceEditor& editor) { write_extreme_as_pool(site, editor); };
  return site.match(is_spatial ? "it reduces a spatial axis" : "it does not keep its axes", repair);
}

}  // namespace

std::vector<Rule> movement_rules() {
  return {
      {{.code = "backward-slice",
        .title = "A Slice has a negative step",
        .dfc_error = "An unsupported Slice, in the parser",
        .fix = "Reverse channels with a 1x1 Conv that holds a permutation. Reverse another axis on the host, "
               "with `--split-at`",
        .evidence = Evidence::confirmed,
        .source = "https://github.com/steveonw/Piper-VITS-TTS-on-Hailo-10H/blob/HEAD/LESSONS_LEARNED.md",
        .repair_evidence = Evidence::confirmed},
       [](const Survey& survey) { return find_at_ops(survey, "Slice", inspect_backward_slice); }},
      {{.code = "space-to-depth",
        .severity = Severity::warning,
        .title = "DFC may not parse a SpaceToDepth node",
        .dfc_error = "An exception in the parser",
        .fix = "Write it as PyTorch exports pixel_unshuffle, and put the channels in order with a 1x1 Conv",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::reported},
       [](const Survey& survey) { return find_at_ops(survey, "SpaceToDepth", inspect_space_to_depth); }},
      {{.code = "pad-mode",
        .title = "DFC pads with zeros, whatever the mode of a Pad",
        .dfc_error = "None: the results are wrong near the borders",
        .fix = "Build the margins with Slice and Concat, or pad on the host, with `--split-at`",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::single_source},
       [](const Survey& survey) { return find_at_ops(survey, "Pad", inspect_pad_mode); }},
      {{.code = "bicubic-resize",
        .title = "DFC has no bicubic Resize",
        .dfc_error = "An exception in the parser",
        .fix = "Run it on the host, with `--split-at`. `--approximate` makes it bilinear",
        .evidence = Evidence::reported,
        .source = "the probes of two testers",
        .repair_evidence = Evidence::reported},
       [](const Survey& survey) { return find_at_ops(survey, "Resize", inspect_resize_mode); }},
      {{.code = "expand",
        .severity = Severity::warning,
        .title = "DFC parses an Expand only inside some patterns",
        .dfc_error = "An exception in the parser",
        .fix = "Leave it to broadcasting, write a Resize or a 1x1 Conv, or run it on the host, with "
               "`--split-at`",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::unconfirmed},
       [](const Survey& survey) { return find_at_ops(survey, "Expand", inspect_expand); }},
      {{.code = "reduce-extreme",
        .title = "DFC takes ReduceMax and ReduceMin only over the channels, with `keepdims`",
        .dfc_error = "UnsupportedReduceMaxLayerError",
        .fix = "Write a MaxPool, or run it on the host, with `--split-at`",
        .evidence = Evidence::confirmed,
        .source = "two users' reports, and one tester's probes",
        .repair_evidence = Evidence::unconfirmed},
       [](const Survey& survey) { return find_at_ops(survey, "ReduceMax ReduceMin", inspect_extreme); }},
  };
}

}  // namespace headrace
