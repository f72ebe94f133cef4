// What the module's source files share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "base/reporter.h"
#include "driver/options.h"

namespace headrace {

namespace nb = nanobind;

// Ctrl-C cancels the work, by an exception. Otherwise it returns true, for callers that ask whether to go on.
inline bool heed_signals() {
  const nb::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  return true;
}

class PythonReporter final : public Reporter {
 public:
  explicit PythonReporter(nb::handle listener) : listener_(listener) {}

  void report(const Diagnostic& diagnostic) override {
    const nb::gil_scoped_acquire lock;
    listener_.attr("report")(diagnostic.severity == Severity::note, to_string(diagnostic));
  }
  void progress(std::string_view task, int64_t done, int64_t total) override {
    heed_signals();
    if (task.empty()) return;
    const nb::gil_scoped_acquire lock;
    listener_.attr("progress")(task, done, total);
  }

 private:
  nb::handle listener_;
};

// Paths and names need not be UTF-8, so they cross as bytes.
inline std::string from_bytes(const nb::bytes& text) { return {text.c_str(), text.size()}; }
inline nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

// What Python makes of a model may outlive the file's content, so it is given a copy.
inline ModelSource source_from(const nb::bytes& path, const std::optional<nb::bytes>& content) {
  return {from_bytes(path), content ? Bytes(from_bytes(*content)) : copy_of_small_file(from_bytes(path))};
}

template <class T>
void read_setting(const nb::dict& settings, const char* key, T& value) {
  if (!settings.contains(key) || settings[key].is_none()) return;
  if (!nb::try_cast(settings[key], value))
    throw Error("usage", cat("`", key, "` cannot be ", printable(nb::repr(settings[key]).c_str())));
}

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release unlocked;
  return work();
}

// Adds what `headrace.Assistant` needs.
void define_assistant(nb::module_& module);

// Adds what `headrace.dfc` needs.
void define_client(nb::module_& module);

// Adds what the tests of the tokenizer and the chat format need.
void define_text(nb::module_& module);

}  // namespace headrace
