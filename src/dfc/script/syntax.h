// The grammar of a model script. It looks like Python, but names are bare words that may hold `/`, `-` and
// `.`.
//
//   statement := [ target { ',' target } '=' ] [ WORD '.' ] WORD '(' [ argument { ',' argument } ] ')'
//   target    := WORD | '{}'
//   argument  := [ WORD '=' ] value
//   value     := WORD | STRING | '{' GLOB '}' | '[' [ value { ',' value } ] ']'
#pragma once

#include <optional>

#include "dfc/script/place.h"

namespace headrace {

struct ScriptArgument;

struct ScriptValue {
  // A number is a word. Only its use tells it from the name of an ONNX node.
  enum class Kind { word, string, glob, list, object };

  Kind kind = Kind::word;
  std::string text;  // without quotes or braces
  std::vector<ScriptValue> items;
  TextPlace place;
  std::vector<ScriptArgument> members;  // of a JSON object
};

struct ScriptArgument {
  std::optional<ScriptValue> keyword;
  ScriptValue value;
};

struct ScriptStatement {
  std::vector<ScriptValue> targets;
  ScriptValue command;  // `place`, for `context_0.place`
  std::vector<ScriptArgument> arguments;
};

// Places are views of `file` and `text`. Throws Error `script-syntax`.
std::vector<ScriptStatement> parse_statements(std::string_view file, std::string_view text);

// The JSON object of an NMS file. People edit these by hand, so it is read as forgivingly as a script, and
// its values keep their places for later messages. Throws Error `script-syntax`.
ScriptValue parse_json_object(std::string_view file, std::string_view text);

}  // namespace headrace
