#include "llm/chat_layout.h"

#include "llm/unicode.h"

namespace headrace {
namespace {

// As Qwen3 was trained: only the answers to the last question keep their reasoning.
std::string answer_text(std::string_view answer, bool answers_last_question, bool is_last) {
  constexpr std::string_view kOpen = "<think>";
  constexpr std::string_view kClose = "</think>";
  std::string_view reasoning;
  if (const size_t close = answer.find(kClose); close != std::string_view::npos) {
    reasoning = answer.substr(0, close);
    if (const size_t open = reasoning.rfind(kOpen); open != std::string_view::npos)
      reasoning.remove_prefix(open + kOpen.size());
    reasoning = stripped(reasoning, Ends::both, "\n");
    answer = stripped(answer.substr(answer.rfind(kClose) + kClose.size()), Ends::left, "\n");
  }
  if (!answers_last_question || (reasoning.empty() && !is_last)) return std::string(answer);
  return cat(kOpen, "\n", reasoning, "\n", kClose, "\n\n", stripped(answer, Ends::left, "\n"));
}

}  // namespace

ChatMarkers markers_of(ChatFamily family) {
  if (family == ChatFamily::chatml) return {"ChatML", "<|im_start|>", "", "<|im_end|>", "\n", "\n"};
  if (family == ChatFamily::llama3)
    return {"Llama 3", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "\n\n", ""};
  return {};
}

std::array<std::string_view, 4> special_texts(const ChatStyle& style) {
  const ChatMarkers markers = markers_of(style.family);
  return {markers.turn_start, markers.role_end, markers.turn_end, style.opening};
}

std::vector<PromptPiece> lay_out_chat(const ChatStyle& style, std::span<const Message> messages,
                                      bool may_reason) {
  const ChatMarkers markers = markers_of(style.family);
  std::vector<PromptPiece> pieces;
  const auto add = [&](std::string_view text, SpecialTokens special = SpecialTokens::as_text) {
    if (text.empty()) return;
    if (pieces.empty() || pieces.back().special != special) pieces.push_back({"", special});
    pieces.back().text += text;
  };
  const auto open_turn = [&](std::string_view role) {
    add(markers.turn_start, SpecialTokens::recognised);
    add(role);
    add(markers.role_end, SpecialTokens::recognised);
    add(markers.after_role);
  };
  const auto add_turn = [&](std::string_view role, std::string_view content, bool is_first) {
    open_turn(role);
    if (is_first && role == "system") add(style.system_header);
    add(content);
    add(markers.turn_end, SpecialTokens::recognised);
    add(markers.after_turn);
  };

  size_t last_question = messages.size();
  for (size_t at = 0; at < messages.size(); ++at) {
    if (messages[at].role == "user") last_question = at;
  }
  add(style.opening, SpecialTokens::recognised);
  if (style.default_system && messages.front().role != "system")
    add_turn("system", *style.default_system, true);
  for (size_t at = 0; at < messages.size(); ++at) {
    const auto& [role, content] = messages[at];
    const std::string text = style.drops_reasoning && role == "assistant"
                                 ? answer_text(content, at > last_question, at + 1 == messages.size())
                                 : content;
    add_turn(role, style.trims ? stripped(text) : std::string_view(text), at == 0);
  }
  open_turn("assistant");
  add(may_reason ? style.reply_opening : style.direct_opening.value_or(style.reply_opening));
  return pieces;
}

Error chat_refusal(const ChatStyle& style) {
  return {"chat-template", cat("this model cannot chat: ", printable(style.refusal)),
          "give it a raw prompt, or compile an instruct model whose template is ChatML or Llama 3"};
}

}  // namespace headrace
