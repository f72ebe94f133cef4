#include "formats/checkpoint/json_file.h"

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/file.h"
#include "base/json_depth.h"
#include "base/text_file.h"

namespace headrace {
namespace {

// ": parse error at line 3, column 1: ...", or nothing for text that is JSON.
std::string syntax_fault(const std::string& text) {
  try {
    std::ignore = nlohmann::json::parse(text);
    return {};
  } catch (const nlohmann::json::exception& fault) {
    const std::string_view reason = fault.what();
    return cat(": ", printable(reason.substr(reason.find("] ") + 2, 200)));
  }
}

}  // namespace

nlohmann::json parse_shallow_json(std::string_view text) {
  constexpr int kDeepest = 100;
  if (json_is_deeper_than(kDeepest, text)) return nlohmann::json::value_t::discarded;
  return nlohmann::json::parse(text, nullptr, false);
}

JsonFile::JsonFile(const std::string& path, std::string code)
    : JsonFile(path, std::move(code), read_file(path).text()) {}

JsonFile::JsonFile(std::string path, std::string code, std::string_view text)
    : path_(std::move(path)),
      code_(std::move(code)),
      object_(std::make_shared<nlohmann::json>(parse_shallow_json(as_utf8(text)))) {
  if (object_->is_object()) return;
  if (const auto placeholder = placeholder_in(text))
    throw fault(cat("is ", placeholder->what), placeholder->help);
  throw fault(cat("is no JSON object", syntax_fault(as_utf8(text))), "mend it, or download it again");
}

bool JsonFile::has(const std::string& key) const {
  return object_->contains(key) && !object()[key].is_null();
}

template <class T>
T JsonFile::get(const std::string& key) const {
  if (!has(key)) throw fault(cat("lacks ", ticked(key)));
  if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, std::vector<int64_t>>) {
    // The library would cast any float. A value that is no container is a range of itself.
    for (const nlohmann::json& item : object()[key]) {
      if (!item.is_number_float()) continue;
      const auto number = item.get<double>();
      if (std::abs(number) >= 0x1p63) throw fault(cat("has too large a number for ", ticked(key)));
      if (number != std::trunc(number))
        throw fault(cat("has ", number, " for ", ticked(key), ", not a whole number"));
    }
  }
  try {
    return object()[key].get<T>();
  } catch (const nlohmann::json::exception&) {
    throw fault(cat("has a value of the wrong kind for ", ticked(key)));
  }
}

template bool JsonFile::get(const std::string&) const;
template int64_t JsonFile::get(const std::string&) const;
template double JsonFile::get(const std::string&) const;
template std::string JsonFile::get(const std::string&) const;
template std::vector<int64_t> JsonFile::get(const std::string&) const;
template std::vector<std::string> JsonFile::get(const std::string&) const;
template std::map<std::string, std::string> JsonFile::get(const std::string&) const;

JsonFile JsonFile::inner(const std::string& key) const {
  JsonFile part = *this;
  part.object_ = std::make_shared<nlohmann::json>(has(key) ? object()[key] : nlohmann::json::object());
  if (!part.object_->is_object()) throw fault(cat("has no object for ", ticked(key)));
  return part;
}

Error JsonFile::fault(std::string_view what, std::string help) const {
  return {code_, cat(ticked(path_), " ", what), std::move(help)};
}

}  // namespace headrace
