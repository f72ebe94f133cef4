#include "llm/chat_format.h"

#include "llm/chat_layout.h"

namespace headrace {

ChatFormat::ChatFormat(const Program& program)
    : style_(std::make_shared<const ChatStyle>(stored_chat_style(program))) {}

std::string_view ChatFormat::name() const { return markers_of(style_->family).family_name; }

void ChatFormat::check_supported() const {
  if (style_->family == ChatFamily::none) throw chat_refusal(*style_);
}

std::vector<Token> ChatFormat::prompt(std::span<const Message> messages, const Tokenizer& tokenizer,
                                      bool may_reason) const {
  check_supported();
  if (!may_reason && style_->always_reasons) {
    throw Error("usage", "this model's reasoning cannot be turned off",
                "leave that setting out, or compile a model that has the switch, such as Qwen3-1.7B");
  }
  if (messages.empty()) throw Error("usage", "the chat has no messages", "give it one from the user");
  for (const Message& message : messages) {
    if (message.role == "system" || message.role == "user" || message.role == "assistant") continue;
    throw Error("usage", cat("a message has the role ", ticked(message.role)),
                "the roles are `system`, `user` and `assistant`");
  }
  std::vector<Token> tokens;
  for (const PromptPiece& piece : lay_out_chat(*style_, messages, may_reason)) {
    const std::vector<Token> part = tokenizer.encode(piece.text, piece.special);
    tokens.insert(tokens.end(), part.begin(), part.end());
  }
  return tokens;
}

}  // namespace headrace
