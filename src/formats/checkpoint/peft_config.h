// adapter_config.json, with the meaning that PEFT gives it on loading.
#pragma once

#include <map>

#include "base/bytes.h"
#include "formats/checkpoint/json_file.h"

namespace headrace {

Error unsupported_adapter(const std::string& name, std::string_view what);

// Everything throws Error `adapter-read` for a value that PEFT would not take.
class PeftConfig {
 public:
  // Throws Error `adapter-unsupported` for another method than LoRA.
  PeftConfig(const std::string& name, const Bytes& text);

  // Throws Error `adapter-unsupported` for a setting that makes it other than base + scale * B * A.
  void refuse_variants() const;

  std::string base_model() const { return file_.get<std::string>("base_model_name_or_path", ""); }
  int64_t rank(const std::string& module) const;
  double scale(const std::string& module) const;
  // Neither holds if the config names no targets.
  bool targets(const std::string& module) const;
  bool leaves_out(const std::string& module) const { return file_.has("target_modules") && !targets(module); }

 private:
  double setting(const std::string& patterns, const std::string& otherwise, const std::string& module) const;
  bool lists(const std::string& key, const std::string& module) const;
  bool is_in_chosen_block(const std::string& module) const;
  bool matches(const std::string& pattern, const std::string& text) const;

  std::string name_;
  JsonFile file_;
  // The keys of each inner object in the file's order, since the first pattern that matches decides.
  std::map<std::string, std::vector<std::string>> inner_keys_;
};

}  // namespace headrace
