#include "llm/import/chat_template.h"

#include <algorithm>

#include "llm/chat_layout.h"
#include "llm/import/jinja.h"

namespace headrace {
namespace {

// Short ones, which the template might look for in a message.
void collect_strings(const JinjaNode& node, std::string& strings) {
  constexpr size_t kLongest = 24;
  constexpr size_t kMostBytes = 2000;
  if (node.kind == JinjaNode::Kind::string && node.text.size() <= kLongest && strings.size() < kMostBytes)
    strings += node.text + " ";
  for (const JinjaNode& part : node.parts) collect_strings(part, strings);
}

std::vector<std::vector<Message>> trial_chats(const JinjaNode& whole) {
  const Message system = {"system", " \nRules.\n "};
  const Message question = {"user", "\n Why?\t\n"};
  const Message answer = {"assistant", "\n Because. \n"};
  const Message reasoned = {"assistant", "<think>\nHm.\n</think>\n\nSo. "};
  std::string strings = "Words: ";
  collect_strings(whole, strings);
  return {{question},
          {system, question},
          {question, answer, question, reasoned, question},
          {system, question, reasoned, question, answer, question},
          {question, answer, system, question, question},
          {question, reasoned, answer, answer},
          {system, question, reasoned},
          {{"system", ""}, {"user", ""}, {"assistant", ""}, {"user", ""}},
          {{"system", strings}, {"user", strings}, {"assistant", strings}, {"user", strings}}};
}

// What lies after the first `start`, and before the next `stop`.
std::optional<std::string> text_between(const std::string& text, std::string_view start,
                                        std::string_view stop) {
  const size_t found = text.find(start);
  if (found == std::string::npos) return std::nullopt;
  const std::string rest = text.substr(found + start.size());
  return stop.empty() ? rest : rest.substr(0, rest.find(stop));
}

// The fixed texts of a style, from the prompts for a question alone and after the system message `rules`.
ChatStyle outline_style(const std::string& alone, const std::string& instructed, std::string_view rules) {
  for (const ChatFamily family : {ChatFamily::chatml, ChatFamily::llama3}) {
    const ChatMarkers markers = markers_of(family);
    const auto turn = [&](std::string_view role) {
      return cat(markers.turn_start, role, markers.role_end, markers.after_role);
    };
    const std::optional<std::string> reply_opening = text_between(alone, turn("assistant"), "");
    if (!reply_opening) continue;
    const std::string header = text_between(instructed, turn("system"), rules).value_or("");
    return {.family = family,
            .opening = alone.substr(0, alone.find(markers.turn_start)),
            .default_system = text_between(alone, turn("system") + header, markers.turn_end),
            .system_header = header,
            .reply_opening = *reply_opening};
  }
  throw TemplateFault("is neither ChatML nor Llama 3");
}

bool agrees_on_trials(const ChatStyle& style, const JinjaNode& whole,
                      const std::map<std::string, std::string>& variables, bool may_reason) {
  const std::vector<std::vector<Message>> chats = trial_chats(whole);
  return std::all_of(chats.begin(), chats.end(), [&](const std::vector<Message>& chat) {
    std::string text;
    for (const PromptPiece& piece : lay_out_chat(style, chat, may_reason)) text += piece.text;
    return text == render_chat(whole, chat, variables, may_reason);
  });
}

ChatStyle matching_style(const JinjaNode& whole, const std::map<std::string, std::string>& variables) {
  const auto render = [&](const std::vector<Message>& chat) { return render_chat(whole, chat, variables); };
  const Message rules = {"system", "Trial rules."};
  const Message question = {"user", "Why?"};
  ChatStyle style = outline_style(render({question}), render({rules, question}), rules.content);
  for (const bool trims : {false, true}) {
    for (const bool drops_reasoning : {false, true}) {
      style.trims = trims;
      style.drops_reasoning = drops_reasoning;
      if (agrees_on_trials(style, whole, variables, true)) return style;
    }
  }
  throw TemplateFault(cat("has the markers of ", markers_of(style.family).family_name,
                          ", but lays a chat out in another way"));
}

void check_markers(const ChatStyle& style, const std::vector<AddedToken>& added) {
  for (const std::string_view marker : special_texts(style)) {
    const auto is_marker = [&](const AddedToken& token) { return token.text == marker; };
    if (!marker.empty() && std::none_of(added.begin(), added.end(), is_marker))
      throw TemplateFault(cat("has the marker ", ticked(marker), ", which is no token"));
  }
  const std::string texts = style.system_header + style.default_system.value_or("") + style.reply_opening +
                            style.direct_opening.value_or("");
  for (const AddedToken& token : added) {
    if (token.is_special && texts.find(token.text) != std::string::npos)
      throw TemplateFault(cat("puts the special token ", ticked(token.text), " within a turn"));
  }
}

// How a reply opens when `enable_thinking` is false. Nothing if that changes more of the prompt, or if the
// model would reason all the same.
std::optional<std::string> find_direct_opening(ChatStyle style, const JinjaNode& whole,
                                               const std::map<std::string, std::string>& variables,
                                               const std::vector<AddedToken>& added) {
  try {
    const std::vector<Message> question = {{"user", "Why?"}};
    std::string opening = outline_style(render_chat(whole, question, variables, false), "", "").reply_opening;
    style.direct_opening = opening;
    check_markers(style, added);
    const bool reasons =
        opening.find("<think>") != std::string::npos && opening.find("</think>") == std::string::npos;
    if (reasons || !agrees_on_trials(style, whole, variables, false)) return std::nullopt;
    return opening;
  } catch (const TemplateFault&) {
    return std::nullopt;
  }
}

}  // namespace

ChatStyle recognise_template(std::string_view source, const std::map<std::string, std::string>& variables,
                             const std::vector<AddedToken>& added) {
  try {
    const JinjaNode whole = parse_jinja(source);
    ChatStyle style = matching_style(whole, variables);
    check_markers(style, added);
    style.direct_opening = find_direct_opening(style, whole, variables, added);
    style.always_reasons = !style.direct_opening;
    return style;
  } catch (const TemplateFault& fault) {
    return {.refusal = cat("its chat template is not supported, since it ", fault.what())};
  }
}

}  // namespace headrace
