#include "driver/chip/explain.h"

#include <algorithm>

#include "base/file.h"
#include "dfc/logs/run_facts.h"
#include "dfc/rules/forecast.h"
#include "dfc/script/call.h"
#include "driver/chip/subject.h"
#include "driver/network.h"

namespace headrace {
namespace {

bool is_listed(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

LogText open_log(const ModelSource& source) {
  const Bytes file = source.content();
  const std::string text = utf8_text(file);
  const std::string_view start = std::string_view(text).substr(0, 4096);
  const auto is_binary = [](unsigned char byte) {
    return byte > 0 && byte < ' ' && (byte < 7 || byte > 13) && byte != 27;
  };
  if (is_har(file) || std::ranges::count_if(start, is_binary) > std::ssize(start) / 64 + 2) {
    throw Error("file-kind", cat(ticked(source.path), " is not text, so it is no log"),
                "the log comes first; give the model with --model, and a HAR with --har");
  }
  return LogText(text);
}

Har open_har(const ModelSource& source) {
  const Bytes file = source.content();
  if (!is_har(file)) {
    throw Error("file-kind", cat(ticked(source.path), " is no HAR of the vendor's compiler, or is damaged"),
                "give an ONNX file with --model");
  }
  return parse_har(file, source.path);
}

// A layer's nodes are in no order in a HAR, so the last is found in the model.
std::vector<std::string> end_nodes_in(const Har& har, const SourceModel& model) {
  std::vector<std::string> ends;
  for (const HarLayer& layer : har.layers) {
    if (!is_listed(har.output_order, layer.name)) continue;
    const std::vector<SourceNode>& nodes = model.graph.nodes;
    const auto last = std::find_if(nodes.rbegin(), nodes.rend(), [&](const SourceNode& node) {
      return is_listed(layer.original_names, node.name);
    });
    if (last == nodes.rend()) return {};
    ends.push_back(last->name);
  }
  return ends;
}

// The user's model as DFC was given it.
class GivenModel {
 public:
  // Throws as import_onnx does.
  explicit GivenModel(Archive archive)
      : archive_(std::move(archive)), imported_(import_onnx(archive_.source, archive_.parse_options)) {}

  LayerTable layers() const { return {archive_.source, imported_}; }

  // headrace's own cut, if it leaves out one of the nodes; or with no nodes, any that DFC was given.
  std::vector<std::string> cut_before(const std::vector<std::string>& nodes) {
    if (!own_cut_) find_own_cut();
    const auto is_in_tail = [&](const std::string& node) { return is_listed(tail_, node); };
    const bool helps = nodes.empty() ? !tail_.empty() : std::ranges::any_of(nodes, is_in_tail);
    return helps ? *own_cut_ : std::vector<std::string>();
  }

  // DFC often blames a neighbour of the fault, so with nothing at the nodes, any error is a suspect.
  std::vector<Finding> suspects(const std::vector<std::string>& nodes, DfcLine line) {
    if (!problems_) problems_ = forecast_repairs(parted_model(archive_), line).findings;
    const auto is_at_nodes = [&](const Finding& finding) {
      return finding.problem->severity != Severity::note &&
             (nodes.empty() ||
              std::ranges::find_first_of(finding.onnx_nodes, nodes) != finding.onnx_nodes.end());
    };
    const bool has_any_there = std::ranges::any_of(*problems_, is_at_nodes);
    std::vector<Finding> found;
    std::ranges::copy_if(*problems_, std::back_inserter(found), [&](const Finding& finding) {
      return has_any_there ? is_at_nodes(finding) : finding.problem->severity == Severity::error;
    });
    return found;
  }

 private:
  void find_own_cut() {
    own_cut_.emplace();
    Archive whole = {.source = archive_.source, .parse_options = archive_.parse_options};
    whole.parse_options.end_nodes.clear();
    try {
      own_cut_ = quiet_network(whole).findings.end_nodes;
    } catch (const Error&) {
      return;  // what lies beyond the user's cut cannot be imported, so there is no other cut to offer
    }
    const std::vector<SourceNode>& nodes = whole.source.graph.nodes;
    std::vector<bool> is_end(nodes.size());
    for (size_t index = 0; index < nodes.size(); ++index)
      is_end[index] = is_listed(*own_cut_, nodes[index].name);
    const std::vector<bool> kept = with_ancestors(whole.source, imported_, is_end);
    const std::vector<bool> given = uncut_nodes(whole.source, imported_);
    for (size_t index = 0; index < nodes.size(); ++index) {
      if (given[index] && !kept[index]) tail_.push_back(nodes[index].name);
    }
  }

  Archive archive_;
  ImportedModel imported_;
  std::optional<std::vector<std::string>> own_cut_;
  std::vector<std::string> tail_;  // the nodes between that cut and DFC's
  std::optional<std::vector<Finding>> problems_;
};

class Explainer {
 public:
  Explainer(const ExplainRequest& request, const Options& options, Reporter& reporter) : reporter_(reporter) {
    const LogText log = open_log(request.log);
    reading_ = read_log(log);
    facts_ = run_facts(log);
    const bool model_is_har = request.model && !request.har && is_har(request.model->content());
    if (request.har || model_is_har) har_ = open_har(request.har ? *request.har : *request.model);
    const std::string& chip = har_ && !har_->chip.empty() ? har_->chip : facts_.chip;
    line_ = options.target               ? dfc_line_of(*options.target)
            : chip.starts_with("hailo1") ? DfcLine::hailo10
                                         : DfcLine::hailo8;
    if (request.model && !model_is_har) {
      open_given_model(open_subject(*request.model, options));
    } else if (options.parse != ParseOptions()) {
      throw Error("usage", "start nodes, end nodes and input shapes are for an ONNX model, and none is given",
                  "add --model");
    }
    if (har_) {
      layers_ = LayerTable(*har_);
      if (!cut_) cut_ = {CutSource::har};
      compare_versions();
    }
  }

  Explanation explanation() {
    Explanation result = {
        .last_passed = reading_.last_passed, .cut = cut_, .was_checked = model_.has_value()};
    if (reading_.last_passed) result.outcome = LogOutcome::passed;
    for (const Sighting& sighting : reading_.sightings) {
      result.diagnoses.push_back(diagnose(sighting));
      if (sighting.severity != Severity::error || result.outcome == LogOutcome::failed) continue;
      result.outcome = sighting.symptom == &unknown_symptom() ? LogOutcome::unknown : LogOutcome::failed;
    }
    return result;
  }

 private:
  ExplainedCut choose_cut(const Archive& archive) const {
    const std::vector<std::string>& flagged = archive.parse_options.end_nodes;
    if (har_) {
      if (!flagged.empty())
        reporter_.warn("explain-cut", "the end nodes are ignored, since the HAR has the cut that DFC used");
      ExplainedCut cut = {CutSource::har, end_nodes_in(*har_, archive.source)};
      if (cut.end_nodes.empty()) {
        reporter_.warn("explain-cut", "the HAR ends at nodes that the model does not have",
                       "check that it was parsed from this ONNX file");
      }
      return cut;
    }
    if (!flagged.empty()) return {CutSource::flags, flagged};
    return {facts_.end_nodes.empty() ? CutSource::uncut : CutSource::log, facts_.end_nodes};
  }

  void open_given_model(Archive archive) {
    ExplainedCut cut = choose_cut(archive);
    const std::vector<std::string> nodes = archive.source.node_names();
    const std::map<std::string, int> tensors = producers_of(archive.source.graph);
    const auto is_in_model = [&](const std::string& name) {
      return is_listed(nodes, name) || tensors.contains(name);
    };
    if (const auto absent = std::ranges::find_if_not(cut.end_nodes, is_in_model);
        cut.source == CutSource::log && absent != cut.end_nodes.end()) {
      reporter_.warn(
          "explain-cut",
          cat("the log's end node ", ticked(*absent), " is not in the model, which is taken uncut"),
          "check that this is the ONNX file that DFC was given");
      cut = {};
    }
    ParseOptions& parse = archive.parse_options;
    parse.end_nodes = cut.end_nodes;
    if (parse.start_nodes.empty() && std::ranges::all_of(facts_.start_nodes, is_in_model))
      parse.start_nodes = facts_.start_nodes;
    try {
      layers_ = model_.emplace(std::move(archive)).layers();
      cut_ = std::move(cut);
    } catch (const Error& error) {
      if (error.code() == "node-name") throw;
      const Diagnostic& refusal = error.diagnostic();
      reporter_.report({Severity::warning, "explain-model", cat("the model is not used: ", refusal.message),
                        refusal.details, refusal.help});
    }
  }

  // DFC may say nothing of this, and fail in some other way.
  void compare_versions() {
    const std::string& written_by = har_->compiler_version;
    if (written_by.empty() || facts_.compiler_version.empty() ||
        written_by.starts_with(facts_.compiler_version))
      return;
    const Symptom& symptom = *std::ranges::find(known_symptoms(), kHarVersionWarningCode, &Symptom::code);
    std::erase_if(reading_.sightings, [&](const Sighting& sighting) { return sighting.symptom == &symptom; });
    reading_.sightings.insert(
        std::ranges::find(reading_.sightings, Severity::note, &Sighting::severity),
        {.symptom = &symptom,
         .severity = Severity::warning,
         .quote = cat("the HAR is from DFC ", written_by, ", and the log from ", facts_.compiler_version)});
  }

  Diagnosis diagnose(const Sighting& sighting) {
    Diagnosis diagnosis = {.sighting = sighting, .onnx_nodes = sighting.onnx_nodes};
    std::vector<std::string>& nodes = diagnosis.onnx_nodes;
    for (const std::string& name : sighting.layers) {
      // Of several networks in one HAR, the scope says which.
      const BlamedLayer layer = {without_scope(name), layers_.resolve(name)};
      if (std::ranges::count(diagnosis.layers, layer.name, &BlamedLayer::name) > 0) continue;
      diagnosis.layers.push_back(layer);
      for (const ParsedLayer& parsed : layer.parsed) {
        std::ranges::copy_if(parsed.onnx_nodes, std::back_inserter(nodes),
                             [&](const std::string& node) { return !is_listed(nodes, node); });
      }
    }
    const Symptom& symptom = *sighting.symptom;
    if (!model_ || sighting.severity != Severity::error || symptom.blames == Symptom::Blames::nothing)
      return diagnosis;
    // A script's layers are not where its fault is.
    const std::vector<std::string> at_fault =
        symptom.stage == DfcStage::script ? std::vector<std::string>() : nodes;
    if (symptom.blames == Symptom::Blames::tail) diagnosis.end_nodes = model_->cut_before(at_fault);
    diagnosis.suspects = model_->suspects(at_fault, line_);
    return diagnosis;
  }

  Reporter& reporter_;
  LogReading reading_;
  RunFacts facts_;
  DfcLine line_ = DfcLine::hailo8;
  std::optional<Har> har_;
  std::optional<GivenModel> model_;
  std::optional<ExplainedCut> cut_;
  LayerTable layers_;
};

}  // namespace

Explanation explain(const ExplainRequest& request, const Options& options, Reporter& reporter) {
  return Explainer(request, options, reporter).explanation();
}

}  // namespace headrace
