#include "llm/import/text_files.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file.h"
#include "base/text_file.h"
#include "formats/checkpoint/json_file.h"
#include "llm/chat_layout.h"
#include "llm/import/chat_template.h"
#include "llm/import/tokenizer_json.h"

namespace headrace {
namespace {

bool is_present(const std::filesystem::path& path) {
  std::error_code unknown;
  return exists(path, unknown);
}

// Empty if there is no such file.
nlohmann::json settings_in(const std::filesystem::path& path) {
  return is_present(path) ? JsonFile(path, "tokenizer-read").object() : nlohmann::json::object();
}

// A file of its own comes first, as in `transformers`. Of a list, the one named "default" counts.
std::optional<std::string> find_template(const std::filesystem::path& folder, nlohmann::json& config) {
  if (is_present(folder / "chat_template.jinja"))
    return plain_text(read_file(folder / "chat_template.jinja").text());
  nlohmann::json& given = config["chat_template"];
  if (given.is_string()) return given.get<std::string>();
  for (nlohmann::json& entry : given) {
    if (entry.is_object() && entry["name"] == "default" && entry["template"].is_string())
      return entry["template"].get<std::string>();
  }
  return std::nullopt;
}

ChatStyle read_chat_style(const std::filesystem::path& folder, const std::vector<AddedToken>& added) {
  nlohmann::json config = settings_in(folder / "tokenizer_config.json");
  const std::optional<std::string> source = find_template(folder, config);
  if (!source) return {.refusal = "it has no chat template"};
  nlohmann::json older = settings_in(folder / "special_tokens_map.json");
  std::map<std::string, std::string> variables;
  for (const char* name : {"bos_token", "eos_token"}) {
    nlohmann::json& token = config.contains(name) ? config[name] : older[name];
    const nlohmann::json& text = token.is_object() ? token["content"] : token;
    if (text.is_string()) variables[name] = text.get<std::string>();
  }
  return recognise_template(*source, variables, added);
}

// Those that the model can give. A file has one, a list or none.
void add_end_tokens(const std::filesystem::path& path, int64_t vocabulary, std::set<int32_t>& tokens) {
  nlohmann::json settings = settings_in(path);
  for (const nlohmann::json& number : settings["eos_token_id"]) {
    if (!number.is_number_integer()) {
      throw Error("tokenizer-read", cat(ticked(path.string()), " has an `eos_token_id` that is no integer"),
                  "give a token's id, or a list of them");
    }
    if (const auto token = number.get<int64_t>(); token >= 0 && token < vocabulary)
      tokens.insert(static_cast<int32_t>(token));
  }
}

}  // namespace

std::vector<Attachment> read_text_files(const std::string& folder, int64_t vocabulary, Reporter& reporter) {
  const std::filesystem::path root = folder;
  if (!is_present(root / "tokenizer.json")) {
    throw Error(
        "tokenizer-read", cat(ticked(folder), " has no tokenizer.json"),
        "download it too, or write it with `AutoTokenizer.from_pretrained(...).save_pretrained(...)`");
  }
  StoredTokenizer tokenizer = read_tokenizer_json(root / "tokenizer.json", vocabulary);
  const ChatStyle style = read_chat_style(root, tokenizer.added);
  if (style.family == ChatFamily::none) {
    const Diagnostic refusal = chat_refusal(style).diagnostic();
    reporter.warn("chat-template", refusal.message, refusal.help);
  }

  std::set<int32_t> ends;
  add_end_tokens(root / "generation_config.json", vocabulary, ends);
  add_end_tokens(root / "config.json", vocabulary, ends);
  for (AddedToken& added : tokenizer.added) {
    // Some files do not call the markers special, which would let a message forge a turn.
    if (std::ranges::count(special_texts(style), added.text) > 0) added.is_special = true;
    if (added.text == markers_of(style.family).turn_end) ends.insert(added.token);
  }
  tokenizer.end_tokens.assign(ends.begin(), ends.end());

  Program carrier;
  attach_text(carrier, tokenizer, style);
  return std::move(carrier.attachments);
}

}  // namespace headrace
