// The part of the private module that is under `headrace.dfc`.
#include "driver/client.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "bridge.h"
#include "driver/chip/export.h"
#include "driver/inspect.h"
#include "driver/language/client_model.h"
#include "driver/language/facts.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "driver/summary.h"
#include "formats/checkpoint/adapter.h"

namespace headrace {
namespace {

using Arrays = std::vector<ArrayFromPython>;

template <class Work>
auto reporting_to(nb::handle listener, const Work& work) {
  PythonReporter reporter(listener);
  return without_gil([&] { return work(reporter); });
}

Archive translate_onnx(const nb::bytes& path, const std::optional<nb::bytes>& content,
                       const std::optional<std::string>& target, const std::optional<std::string>& net_name,
                       const std::vector<std::string>& start_nodes, const std::vector<std::string>& end_nodes,
                       const std::map<std::string, std::vector<int64_t>>& input_shapes,
                       const std::map<std::string, int>& channel_axes, nb::handle listener) {
  const ModelSource source = source_from(path, content);
  const Options options = {
      .name = net_name, .target = target, .parse = {input_shapes, start_nodes, end_nodes}};
  return reporting_to(
      listener, [&](Reporter& reporter) { return translate_model(source, options, channel_axes, reporter); });
}

Archive optimized_archive(const Archive& self, const Arrays& samples, nb::handle listener) {
  const Options options = {.calibration = {.arrays = to_tensors(samples)}};
  return reporting_to(
      listener, [&](Reporter& reporter) { return optimize(source_of(self), options, reporter).archive; });
}

auto analysed_noise(const Archive& self, const Arrays& samples, int64_t count, nb::handle listener) {
  const Options options = {.calibration = {.arrays = to_tensors(samples), .size = count},
                           .analyses_noise = true};
  const Program program = reporting_to(
      listener, [&](Reporter& reporter) { return optimize(source_of(self), options, reporter).program; });
  std::vector<std::tuple<nb::bytes, float>> ratios;
  for (const LayerNoise& noise : program.findings.noise)
    ratios.emplace_back(to_bytes(noise.layer), noise.accumulated);
  return std::tuple(ratios, noise_advice(program));
}

auto exported_archive(const Archive& self, const nb::bytes& folder, const std::optional<std::string>& target,
                      const Arrays& samples, bool approximate, const std::vector<std::string>& split_at,
                      const std::optional<std::string>& time_axis, nb::handle listener) {
  const Options options = {.target = target, .calibration = {.arrays = to_tensors(samples)}};
  const std::string path = from_bytes(folder);
  const DfcExport written = reporting_to(listener, [&](Reporter& reporter) {
    return export_for_dfc(source_of(self), options, {approximate, split_at, time_axis}, path, reporter);
  });
  return std::tuple(written.manifest, written.summary);
}

Archive scripted_archive(const Archive& self, const nb::bytes& path, const std::optional<nb::bytes>& text,
                         bool appends, nb::handle listener) {
  const ScriptSource script = {from_bytes(path), text ? std::optional(from_bytes(*text)) : std::nullopt};
  return reporting_to(listener,
                      [&](Reporter& reporter) { return with_script(self, script, appends, reporter); });
}

std::shared_ptr<ClientSession> open_session(const Archive& self, const std::string& stage,
                                            std::optional<float> score_threshold, nb::handle listener) {
  return reporting_to(listener, [&](Reporter& reporter) {
    return std::make_shared<ClientSession>(self, parse_choice<ClientStage>("stage", stage), score_threshold,
                                           reporter);
  });
}

void define_session(nb::module_& module) {
  nb::class_<ClientSession>(module, "Session")
      .def("inputs",
           [](const ClientSession& self) {
             std::vector<std::tuple<nb::bytes, std::string, std::vector<int64_t>, int>> ports;
             for (const auto& [name, type, channel_axis] : self.inputs())
               ports.emplace_back(to_bytes(name), to_string(type.dtype), type.shape.to_vector(),
                                  channel_axis);
             return ports;
           })
      .def("channel_axes",
           [](const ClientSession& self) {
             std::vector<int> axes;
             for (const ClientPort& port : self.outputs()) axes.push_back(port.channel_axis);
             return axes;
           })
      .def("run", [](ClientSession& self, const Arrays& arrays) {
        const std::vector<NamedTensor> inputs = to_tensors(arrays);
        return to_arrays(without_gil([&] { return self.run(inputs); }));
      });
}

void define_language_model(nb::module_& module) {
  using nb::arg;
  using Self = ClientLanguageModel;
  nb::class_<Self>(module, "LanguageModel")
      .def_static(
          "open",
          [](const nb::bytes& path, const std::optional<std::string>& target, nb::handle listener) {
            const std::string name = from_bytes(path);
            return reporting_to(listener,
                                [&](Reporter& reporter) { return Self::open(name, target, reporter); });
          },
          arg("path"), arg("target").none(), arg("listener"))
      .def("name", [](const Self& self) { return to_bytes(self.program().name); })
      .def("target", [](const Self& self) { return to_bytes(self.target()); })
      .def("is_quantized", &Self::is_quantized)
      .def("summary", [](const Self& self) { return summary_text(self.program()); })
      .def("lengths",
           [](const Self& self) {
             return std::tuple(language_facts(self.program()).context_length,
                               input_types(self.program())[0].type.shape[0]);
           })
      .def("layers",
           [](const Self& self) {
             using Names = std::vector<std::string>;
             std::vector<std::tuple<std::string, std::string, Names, Names, Names>> layers;
             for (const LayerInfo& layer : list_layers(self.program()))
               layers.emplace_back(layer.name, layer.type, layer.inputs, layer.users, layer.onnx_nodes);
             return layers;
           })
      .def("adapters",
           [](const Self& self) {
             std::vector<nb::bytes> names;
             for (const std::string& name : carried_adapters(self.program())) names.push_back(to_bytes(name));
             return names;
           })
      .def("with_adapter",
           [](const Self& self, const std::string& name, const nb::bytes& path, nb::handle listener) {
             const std::string folder = from_bytes(path);
             return reporting_to(
                 listener, [&](Reporter& reporter) { return self.with_adapter(name, folder, reporter); });
           })
      .def("text_of", [](const Self& self,
                         const std::vector<int64_t>& tokens) { return to_bytes(self.text_of(tokens)); })
      .def("optimized",
           [](const Self& self, const nb::bytes& path, nb::handle listener) {
             const std::string file = from_bytes(path);
             return reporting_to(listener,
                                 [&](Reporter& reporter) { return self.optimized(file, reporter); });
           })
      .def("compile",
           [](const Self& self, nb::handle listener) {
             return to_bytes(
                 reporting_to(listener, [&](Reporter& reporter) { return self.compile(reporter); }));
           })
      .def("save", [](const Self& self, const nb::bytes& path) { self.save(from_bytes(path)); });
}

}  // namespace

void define_client(nb::module_& module) {
  using nb::arg;
  define_language_model(module);
  define_session(module);
  nb::class_<Archive>(module, "Archive")
      .def_static("translate", translate_onnx, arg("path"), arg("content").none(), arg("target").none(),
                  arg("net_name").none(), arg("start_nodes"), arg("end_nodes"), arg("input_shapes"),
                  arg("channel_axes"), arg("listener"))
      .def_static(
          "open",
          [](const nb::bytes& path, const std::optional<std::string>& target) {
            return open_client_archive({from_bytes(path)}, {.target = target});
          },
          arg("path"), arg("target").none())
      .def("name", [](const Archive& self) { return to_bytes(self.name); })
      .def("target", [](const Archive& self) { return to_bytes(self.target); })
      .def("is_quantized", [](const Archive& self) { return self.quantized.has_value(); })
      .def("was_saved_fp_optimized", was_saved_fp_optimized)
      .def("calibration_size",
           [](const Archive& self) {
             return self.directives.quantization.calibration_size.value_or(CalibrationOptions::kDefaultSize);
           })
      .def("scripts",
           [](const Archive& self) {
             std::vector<nb::bytes> texts;
             for (const ModelScript& script : self.scripts) texts.push_back(to_bytes(script.text));
             return texts;
           })
      .def("with_script", scripted_archive, arg("path"), arg("text").none(), arg("appends"), arg("listener"))
      .def("save",
           [](const Archive& self, const nb::bytes& path, const std::vector<nb::bytes>& inputs,
              bool is_fp_optimized) {
             std::vector<std::string> paths(inputs.size());
             std::ranges::transform(inputs, paths.begin(), from_bytes);
             check_output_path(from_bytes(path), paths);
             save_client_archive(self, is_fp_optimized, from_bytes(path));
           })
      .def("optimized", optimized_archive)
      .def("noise", analysed_noise)
      .def("export_dfc", exported_archive, arg("folder"), arg("target").none(), arg("samples"),
           arg("approximate"), arg("split_at"), arg("time_axis").none(), arg("listener"))
      .def("compile",
           [](const Archive& self, nb::handle listener) {
             return to_bytes(reporting_to(
                 listener, [&](Reporter& reporter) { return compile_to_bytes(self, reporter); }));
           })
      .def("summary",
           [](const Archive& self, nb::handle listener) {
             return reporting_to(listener, [&](Reporter& reporter) {
               return summary_text(load(source_of(self), {}, reporter));
             });
           })
      .def("hn",
           [](const Archive& self, bool is_scripted, nb::handle listener) {
             return reporting_to(listener,
                                 [&](Reporter& reporter) { return hn_of(self, is_scripted, reporter); });
           })
      .def("parameters", [](const Archive& self) { return to_arrays(parameters_of(self)); })
      .def("with_parameters",
           [](const Archive& self, const Arrays& arrays, nb::handle listener) {
             const std::vector<NamedTensor> values = to_tensors(arrays);
             return reporting_to(listener,
                                 [&](Reporter& reporter) { return with_parameters(self, values, reporter); });
           })
      .def("session", open_session, arg("stage"), arg("score_threshold").none(), arg("listener"));
}

}  // namespace headrace
