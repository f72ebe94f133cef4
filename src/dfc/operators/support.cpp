// Ops that have no rewrite. The vendor publishes no table of its ops, so these lists are what users have
// seen.
#include "dfc/operators/groups.h"
#include "dfc/tokens/rules.h"

namespace headrace {
namespace {

// In models that compile, or passed by probes. Some forms of them have rules of their own.
constexpr std::string_view kOpsSeenToParse =
    "Abs Add AveragePool BatchNormalization Cast Clip Concat Conv ConvTranspose DepthToSpace Div Dropout Elu "
    "Exp Flatten Gemm GlobalAveragePool GlobalMaxPool Greater HardSigmoid HardSwish Identity "
    "InstanceNormalization LayerNormalization LeakyRelu Log LSTM MatMul Max MaxPool Min Mul Neg Pad Pow "
    "PRelu Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize Sigmoid Slice "
    "Softmax Softplus Softsign Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Upsample";
constexpr std::string_view kOpsWithOwnRules =
    "Attention Einsum Expand Floor Gelu GreaterOrEqual GroupNormalization GRU LessOrEqual Mish Not ReduceL1 "
    "RMSNormalization RNN Selu SpaceToDepth Swish";
constexpr std::string_view kOpsReportedToFail = "GatherElements GridSample ScatterND TopK";
constexpr std::string_view kOpsThatFailProbes =
    "Acos Asin Atan Ceil Cos CumSum Erf LRN ReduceProd RoiAlign Round Sign Sin Tan Where";
// What they run, or the size of what they give, depends on the data. DFC needs fixed shapes.
constexpr std::string_view kOpsOfRunTime = "Compress If Loop NonMaxSuppression NonZero Range";

std::optional<Match> leave_to_host(const OpSite& site) {
  return site.match(site.node.op, site.move_to_host());
}

bool is_erf_of_gelu(const OpSite& site) {
  const std::optional<OpSite> shifted = site.after("Add");
  return site.node.op == "Erf" && site.before("Div Mul") && shifted && shifted->after("Mul");
}

std::optional<Match> inspect_probed_op(const OpSite& site) {
  if (is_erf_of_gelu(site) || tokens::is_nan_guard(site.survey, site.node)) return std::nullopt;
  return leave_to_host(site);
}

// An If with a constant condition has a rule of its own.
std::optional<Match> inspect_run_time_op(const OpSite& site) {
  return site.node.op == "If" && site.scalar(0) ? std::nullopt : leave_to_host(site);
}

bool is_bidirectional(const OpSite& site) { return site.text("direction", "") == "bidirectional"; }

int64_t recurrent_steps(const OpSite& site) {
  return site.sizes().empty() ? 0 : site.sizes()[site.integer("layout", 0)];
}

bool is_unrolled(const OpSite& site) {
  return site.node.op == "LSTM" && recurrent_steps(site) <= (is_bidirectional(site) ? 8 : 16);
}

// A dense head after a recurrence is light, so it may go to the host too.
std::optional<Match> inspect_recurrence(const OpSite& site) {
  if (is_unrolled(site)) return std::nullopt;
  const Repair repair = site.move_to_host();
  return site.match(cat(site.node.op, " over ", count_of(recurrent_steps(site), "step")),
                    repair ? repair : site.move_to_host("Conv ConvTranspose"));
}

std::optional<Match> inspect_unrolled_lstm(const OpSite& site) {
  if (!is_unrolled(site) || !is_bidirectional(site)) return std::nullopt;
  return site.match(cat("it has ", count_of(recurrent_steps(site), "step")), {});
}

std::optional<Match> inspect_unknown_op(const OpSite& site) {
  const std::string& op = site.node.op;
  for (const std::string_view list :
       {kOpsSeenToParse, kOpsWithOwnRules, kOpsReportedToFail, kOpsThatFailProbes, kOpsOfRunTime}) {
    if (is_op_among(op, list)) return std::nullopt;
  }
  // A Gather of one fixed position is how PyTorch takes a class token, or one of queries, keys and values.
  if (is_quantized_op(op) || (op == "Gather" && site.scalar(1))) return std::nullopt;
  const std::optional<OpSite> guard = op == "IsNaN" ? site.after("Where") : std::nullopt;
  if (guard && tokens::is_nan_guard(site.survey, guard->node)) return std::nullopt;
  return site.match(op, {});
}

constexpr std::string_view kRunOnHost =
    "Run it on the host. `export` does so near the start or the end of the graph, and elsewhere needs "
    "`--split-at`";

}  // namespace

std::vector<Rule> support_rules() {
  return {
      {{.code = "unsupported-op",
        .title = "DFC does not have this op",
        .dfc_error = "UnsupportedOperationError",
        .fix = kRunOnHost,
        .evidence = Evidence::confirmed,
        .source = "https://github.com/weftspun/rf-detr-cpp",
        .repair_evidence = Evidence::confirmed},
       [](const Survey& survey) { return find_at_ops(survey, kOpsReportedToFail, leave_to_host); }},
      {{.code = "unparsed-op",
        .title = "DFC did not parse this op when it was tried",
        .dfc_error = "An IndexError or an unsupported op, in the parser",
        .fix = kRunOnHost,
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::confirmed},
       [](const Survey& survey) { return find_at_ops(survey, kOpsThatFailProbes, inspect_probed_op); }},
      {{.code = "run-time-op",
        .title = "The work or the shape of this op depends on the data, and DFC needs both fixed",
        .dfc_error = "An unsupported op, in the parser",
        .fix = kRunOnHost,
        .evidence = Evidence::reported,
        .source = "https://github.com/hailo-ai/hailo_model_zoo",
        .repair_evidence = Evidence::confirmed},
       [](const Survey& survey) { return find_at_ops(survey, kOpsOfRunTime, inspect_run_time_op); }},
      {{.code = "floor",
        .title = "DFC parses Floor, but computes something else",
        .dfc_error = "None: the results are wrong",
        .fix = kRunOnHost,
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::single_source},
       [](const Survey& survey) { return find_at_ops(survey, "Floor", leave_to_host); }},
      {{.code = "recurrence",
        .title = "DFC takes no GRU or RNN, and no LSTM of more than 16 steps, or 8 in both directions",
        .dfc_error = "An exception in the parser, or for a GRU a crash later on",
        .fix = kRunOnHost,
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::reported},
       [](const Survey& survey) { return find_at_ops(survey, "LSTM GRU RNN", inspect_recurrence); }},
      {{.code = "bidirectional-lstm",
        .severity = Severity::warning,
        .title = "DFC unrolls a short bidirectional LSTM, but has then failed to map one",
        .dfc_error = "It cannot find a valid partition",
        .fix = "No cure is known. End the model before the LSTM, and run that on the host",
        .source = "a user's report on an LSTM of 5 steps"},
       [](const Survey& survey) { return find_at_ops(survey, "LSTM", inspect_unrolled_lstm); },
       DfcLine::hailo8},
      {{.code = "unknown-op",
        .severity = Severity::warning,
        .title = "No public model that we know shows DFC compiling this op",
        .dfc_error = "Perhaps an unsupported op, in the parser",
        .fix = "Try DFC's parser. If it refuses, run the op on the host, with `--split-at`",
        .evidence = Evidence::unconfirmed,
        .source = "the vendor's table of ops is not public"},
       [](const Survey& survey) { return find_at_ops(survey, "", inspect_unknown_op); }},
  };
}

}  // namespace headrace
