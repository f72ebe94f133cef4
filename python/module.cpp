// The private module under the Python package, which gives it its names, defaults and documentation.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "base/file.h"
#include "base/ledger.h"
#include "bridge.h"
#include "driver/heads.h"
#include "driver/kept_model.h"
#include "driver/language/assistant.h"
#include "driver/open.h"
#include "driver/script.h"
#include "driver/stages.h"
#include "driver/summary.h"
#include "formats/onnx/operators.h"
#include "io/image_file.h"
#include "report/chip/check_report.h"
#include "report/explanation_report.h"
#include "report/profile_report.h"

namespace headrace {
namespace {

void read_path(const nb::dict& settings, const char* key, std::string& path) {
  nb::bytes given("");
  read_setting(settings, key, given);
  path = from_bytes(given);
}

template <NamedEnum E>
void read_choice(const nb::dict& settings, const char* key, std::optional<E>& value) {
  std::optional<std::string> name;
  read_setting(settings, key, name);
  if (name) value = parse_choice<E>(key, *name);
}

// Each script is its path or name, its text unless it is a file, and the folder of the files that it names.
std::vector<ScriptSource> read_scripts_setting(const nb::dict& settings) {
  std::vector<std::tuple<nb::bytes, std::optional<nb::bytes>, nb::bytes>> given;
  read_setting(settings, "scripts", given);
  std::vector<ScriptSource> scripts;
  scripts.reserve(given.size());
  for (const auto& [path, text, folder] : given)
    scripts.push_back(
        {from_bytes(path), text ? std::optional(from_bytes(*text)) : std::nullopt, from_bytes(folder)});
  return scripts;
}

Options options_from(const nb::dict& settings) {
  Options options;
  read_setting(settings, "net_name", options.name);
  read_setting(settings, "target", options.target);
  read_setting(settings, "input_shapes", options.parse.input_shapes);
  read_setting(settings, "start_node_names", options.parse.start_nodes);
  read_setting(settings, "end_node_names", options.parse.end_nodes);
  read_choice(settings, "preprocess", options.image.preset);
  read_setting(settings, "mean", options.image.mean);
  read_setting(settings, "std", options.image.std);
  read_setting(settings, "bgr", options.image.bgr);
  read_choice(settings, "resize_mode", options.image.resize_mode);
  read_choice(settings, "postprocess", options.output.head);
  read_setting(settings, "labels", options.output.labels);
  std::string labels_path;
  read_path(settings, "labels_path", labels_path);
  if (settings.contains("labels_path")) options.output.labels = read_labels(labels_path);
  options.scripts = read_scripts_setting(settings);
  read_path(settings, "calib_path", options.calibration.path);
  std::vector<ArrayFromPython> arrays;
  read_setting(settings, "calib_arrays", arrays);
  options.calibration.arrays = to_tensors(arrays);
  read_setting(settings, "calib_size", options.calibration.size);
  read_setting(settings, "opt_level", options.opt_level);
  read_setting(settings, "compression_level", options.compression_level);
  read_setting(settings, "min_snr", options.min_snr);
  read_setting(settings, "analyze_noise", options.analyses_noise);
  read_setting(settings, "batch", options.mapping.batch);
  read_setting(settings, "link_lanes", options.mapping.link_lanes);
  read_setting(settings, "effort", options.mapping.effort);
  read_setting(settings, "like_dfc", options.mapping.like_dfc);
  read_setting(settings, "max_contexts", options.mapping.max_contexts);
  read_setting(settings, "fps", options.mapping.fps);
  read_setting(settings, "max_utilization", options.mapping.max_utilization);
  read_setting(settings, "context_length", options.language.context_length);
  read_setting(settings, "weight_bits", options.language.weight_bits);
  read_setting(settings, "lora_rank", options.language.lora_rank);
  read_path(settings, "merge_lora", options.language.merged_lora);
  read_path(settings, "dump_dir", options.dump_dir);
  read_setting(settings, "threads", options.threads);
  return options;
}

std::shared_ptr<KeptModel> compile_model(const nb::bytes& path, const std::optional<nb::bytes>& content,
                                         const nb::dict& settings, nb::handle listener) {
  const FileLedger ledger;
  const ModelSource source = source_from(path, content);
  const Options options = options_from(settings);
  FileLedger::add_input(options.calibration.path);
  PythonReporter reporter(listener);
  return without_gil([&] {
    Program program = compile(source, options, reporter);
    return std::make_shared<KeptModel>(std::move(program), ledger.inputs(), options.threads);
  });
}

void check_scripts(const nb::dict& settings, nb::handle listener) {
  PythonReporter reporter(listener);
  read_scripts(read_scripts_setting(settings), reporter);
}

std::shared_ptr<KeptModel> load_model(const nb::bytes& path, const std::optional<nb::bytes>& content,
                                      const nb::dict& settings, nb::handle listener,
                                      const std::vector<ArrayFromPython>& example_inputs) {
  const ModelSource source = {from_bytes(path),
                              content ? std::optional(Bytes(from_bytes(*content))) : std::nullopt};
  const Options options = options_from(settings);
  std::map<std::string, Tensor> examples;
  for (const auto& [name, tensor] : to_tensors(example_inputs)) examples[name] = tensor;
  std::optional<Engine> engine;
  read_choice(settings, "engine", engine);
  PythonReporter reporter(listener);
  return without_gil(
      [&] { return KeptModel::open(source, options, engine.value_or(Engine::cpu), reporter, examples); });
}

std::shared_ptr<Assistant> open_assistant(const nb::bytes& path, const std::optional<nb::bytes>& content,
                                          const nb::dict& settings, nb::handle listener) {
  const ModelSource source = source_from(path, content);
  const Options options = options_from(settings);
  PythonReporter reporter(listener);
  return without_gil(
      [&] { return std::make_shared<Assistant>(source, options, std::span<AdapterSource>(), reporter); });
}

std::shared_ptr<Assistant> assistant_for(KeptModel& self, const nb::dict& settings) {
  const Options options = options_from(settings);
  check_options(options);
  return without_gil([&] {
    const std::shared_ptr<const Executable>& executable = self.model().executable();
    if (!executable) throw Error("usage", "text is generated only on the `cpu` engine");
    return std::make_shared<Assistant>(executable, options.threads > 0 ? options.threads : self.threads());
  });
}

// Gives the JSON of the profile that `work` makes, and writes its page unless `page` is empty.
template <class Work>
std::string report_profile(const std::string& page, const std::vector<std::string>& inputs,
                           const Work& work) {
  if (!page.empty()) check_output_path(page, inputs);
  return without_gil([&] {
    const Profile result = work();
    if (!page.empty()) write_file(page, profile_page(result));
    return profile_json(result, -1);
  });
}

std::string profile_model(const nb::bytes& path, const std::optional<nb::bytes>& content,
                          const nb::dict& settings, nb::handle listener, const nb::bytes& page) {
  const FileLedger ledger;
  const ModelSource source = source_from(path, content);
  const Options options = options_from(settings);
  PythonReporter reporter(listener);
  return report_profile(from_bytes(page), {content ? "" : source.path, options.target.value_or("")},
                        [&] { return profile(source, options, reporter); });
}

std::string check_model(const nb::bytes& path, const std::optional<nb::bytes>& content,
                        const nb::dict& settings, nb::handle listener) {
  const ModelSource source = source_from(path, content);
  const Options options = options_from(settings);
  PythonReporter reporter(listener);
  return without_gil([&] { return check_json(check(source, options, reporter)); });
}

std::string profile_program(const KeptModel& self, const nb::dict& settings, nb::handle listener,
                            const nb::bytes& page) {
  const FileLedger ledger(self.sources());
  const Options options = options_from(settings);
  PythonReporter reporter(listener);
  return report_profile(from_bytes(page), {options.target.value_or("")},
                        [&] { return profile(self.program(), options, reporter); });
}

using FileFromPython = std::tuple<nb::bytes, std::optional<nb::bytes>>;

std::string explain_log(const FileFromPython& log, const std::optional<FileFromPython>& model,
                        const std::optional<FileFromPython>& har, const nb::dict& settings,
                        nb::handle listener) {
  ExplainRequest request = {std::apply(source_from, log)};
  if (model) request.model = std::apply(source_from, *model);
  if (har) request.har = std::apply(source_from, *har);
  const Options options = options_from(settings);
  PythonReporter reporter(listener);
  return without_gil([&] { return explanation_json(explain(request, options, reporter)); });
}

auto ports_to_python(const std::vector<PortType>& ports) {
  std::vector<std::tuple<nb::bytes, std::string, std::vector<std::optional<int64_t>>>> described;
  for (const auto& [name, type] : ports) {
    std::vector<std::optional<int64_t>> sizes(type.shape.rank());
    for (int axis = 0; axis < type.shape.rank(); ++axis) {
      if (type.shape.dim(axis).fixed) sizes[axis] = type.shape[axis];
    }
    described.emplace_back(to_bytes(name), to_string(type.dtype), sizes);
  }
  return described;
}

using Pixels = nb::ndarray<const uint8_t, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;

ImageResult run_image(KeptModel& self, const nb::object& image) {
  if (nb::isinstance<nb::bytes>(image)) {
    return without_gil(
        [&, path = from_bytes(nb::borrow<nb::bytes>(image))] { return self.model().run(read_image(path)); });
  }
  const auto pixels = nb::cast<Pixels>(image);
  return without_gil([&] {
    return self.model().run(Image{static_cast<int>(pixels.shape(1)),
                                  static_cast<int>(pixels.shape(0)),
                                  {pixels.data(), pixels.data() + pixels.size()}});
  });
}

auto detect_objects(KeptModel& self, const nb::object& image, std::optional<float> score_threshold,
                    std::optional<float> iou_threshold) {
  Reporter silent;  // or a loop over frames would warn for each
  const Postprocessing how =
      with_thresholds(self.program().postprocessing, score_threshold, iou_threshold, silent);
  const ImageResult result = run_image(self, image);
  std::vector<std::tuple<int64_t, nb::bytes, float, std::tuple<float, float, float, float>>> found;
  for (const Detection& detection : without_gil([&] { return detections_in(result, how); })) {
    const Box& box = detection.box;
    found.emplace_back(detection.class_index, to_bytes(label_of(how, detection.class_index)), detection.score,
                       std::tuple(box.x0, box.y0, box.x1, box.y1));
  }
  return found;
}

auto classify_image(KeptModel& self, const nb::object& image, int64_t count) {
  const Postprocessing& how = self.program().postprocessing;
  std::vector<std::tuple<int64_t, nb::bytes, float>> ranked;
  for (const Guess& guess : guesses_in(run_image(self, image).outputs, how, count))
    ranked.emplace_back(guess.class_index, to_bytes(label_of(how, guess.class_index)), guess.score);
  return ranked;
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const std::string& code, const std::string& text) {
    const nb::object type = nb::module_::import_("headrace._error").attr("Error");
    PyErr_SetObject(type.ptr(), type(code, text).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise(error.code(), error.what());
  } catch (const InternalError& bug) {
    raise("internal", cat("error[internal]: a bug in headrace, ", printable(bug.what())));
  }
}

void define_module(nb::module_& module) {
  using nb::arg;
  nb::register_exception_translator(raise_in_python);
  module.attr("version") = HEADRACE_VERSION;
  module.def("compile", compile_model, arg("path"), arg("content").none(), arg("settings"), arg("listener"));
  module.def("load", load_model, arg("path"), arg("content").none(), arg("settings"), arg("listener"),
             arg("example_inputs"));
  module.def("profile", profile_model, arg("path"), arg("content").none(), arg("settings"), arg("listener"),
             arg("page"));
  module.def("check", check_model, arg("path"), arg("content").none(), arg("settings"), arg("listener"));
  module.def("check_scripts", check_scripts);
  module.def("explain", explain_log, arg("log"), arg("model").none(), arg("har").none(), arg("settings"),
             arg("listener"));
  module.def("operators_page", operators_page);
  module.def("rules_page", rules_page);
  module.def("open_assistant", open_assistant, arg("path"), arg("content").none(), arg("settings"),
             arg("listener"));
  define_assistant(module);
  define_client(module);
  define_text(module);
  nb::class_<KeptModel>(module, "Model")
      .def("inputs", [](const KeptModel& self) { return ports_to_python(input_types(self.program())); })
      .def("outputs", [](const KeptModel& self) { return ports_to_python(output_types(self.program())); })
      .def("snr", [](const KeptModel& self) { return self.program().findings.snr; })
      .def("summary",
           [](const KeptModel& self) { return summary_text(self.program()) + noise_advice(self.program()); })
      .def("emulated_cycles", [](KeptModel& self) { return self.model().emulated_cycles(); })
      .def("save", [](const KeptModel& self, const nb::bytes& path) { self.save(from_bytes(path)); })
      .def("run",
           [](KeptModel& self, const std::vector<ArrayFromPython>& arrays) {
             const std::vector<NamedTensor> inputs = to_tensors(arrays);
             return to_arrays(without_gil([&] { return self.model().run(inputs); }));
           })
      .def("run_image",
           [](KeptModel& self, const nb::object& image) { return to_arrays(run_image(self, image).outputs); })
      .def("profile", profile_program)
      .def("assistant", assistant_for)
      .def("classify", classify_image)
      .def("detect", detect_objects, arg("image"), arg("score_threshold").none(),
           arg("iou_threshold").none());
}

}  // namespace
}  // namespace headrace

NB_MODULE(_core, module) { headrace::define_module(module); }
