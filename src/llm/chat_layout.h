// How a style lays a chat out as text. Prompts are made with it, and templates are checked against it.
#pragma once

#include <array>

#include "llm/chat_format.h"
#include "llm/stored_text.h"

namespace headrace {

// A turn is: `turn_start`, the role, `role_end`, `after_role`, the content, `turn_end`, `after_turn`.
struct ChatMarkers {
  std::string_view family_name;
  std::string_view turn_start;  // these three are special tokens
  std::string_view role_end;
  std::string_view turn_end;
  std::string_view after_role;
  std::string_view after_turn;
};

ChatMarkers markers_of(ChatFamily family);

// The texts that the style lays out as special tokens. Any of them may be empty.
std::array<std::string_view, 4> special_texts(const ChatStyle& style);

struct PromptPiece {
  std::string text;
  SpecialTokens special;
};

// Each run of plain text is one piece, since its tokens may span a role's line and the content.
std::vector<PromptPiece> lay_out_chat(const ChatStyle& style, std::span<const Message> messages,
                                      bool may_reason);

// The error of a style that has no family.
Error chat_refusal(const ChatStyle& style);

}  // namespace headrace
