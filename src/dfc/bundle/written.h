// The commands of an export's script, in a form that can be edited and then printed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace {

// A value as it is written.
struct WrittenArgument {
  enum class Form { plain, list, glob };

  std::string keyword;
  std::vector<std::string> items;
  Form form = Form::plain;
};

WrittenArgument number_list(std::string keyword, const std::vector<float>& values);

// 0 if there is none. As in any script, the number may be in quotes.
float item_number(const WrittenArgument* argument, size_t index = 0);

struct WrittenCommand {
  std::string name;
  std::vector<WrittenArgument> arguments;
  std::vector<std::string> targets;

  // The name, and for one of a group its first argument: "post_quantization_optimization(finetune)".
  std::string title() const;
  WrittenArgument* find(std::string_view keyword);
  void set(const std::string& keyword, const std::string& value);
  // Those of a later command of the same kind, which override its own.
  void take_settings(const WrittenCommand& later);
};

// On one line.
std::string to_string(const WrittenCommand& command);

}  // namespace headrace
