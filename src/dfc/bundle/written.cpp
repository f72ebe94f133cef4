#include "dfc/bundle/written.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "dfc/script/command_table.h"

namespace headrace {
namespace {

// With every digit that it needs, a point, and no exponent.
std::string script_number(float value) {
  std::array<char, 64> digits{};
  const std::string text(
      digits.data(),
      std::to_chars(digits.data(), digits.data() + digits.size(), value, std::chars_format::fixed).ptr);
  return text.find('.') == std::string::npos ? text + ".0" : text;
}

// The one with this keyword, or a new one.
WrittenArgument& argument_for(WrittenCommand& command, const std::string& keyword) {
  WrittenArgument* given = command.find(keyword);
  return given != nullptr ? *given : command.arguments.emplace_back();
}

}  // namespace

WrittenArgument number_list(std::string keyword, const std::vector<float>& values) {
  WrittenArgument list = {std::move(keyword), {}, WrittenArgument::Form::list};
  std::ranges::transform(values, std::back_inserter(list.items), script_number);
  return list;
}

float item_number(const WrittenArgument* argument, size_t index) {
  double value = 0;
  if (argument == nullptr || index >= argument->items.size()) return 0;
  const std::string& text = argument->items[index];
  const size_t start = std::min(text.find_first_not_of("\"+"), text.size());
  std::from_chars(text.data() + start, text.data() + text.size(), value);
  return static_cast<float>(value);
}

std::string WrittenCommand::title() const {
  return is_command_group(name) && !arguments.empty() ? cat(name, "(", join(arguments[0].items), ")") : name;
}

WrittenArgument* WrittenCommand::find(std::string_view keyword) {
  const auto found = std::ranges::find(arguments, keyword, &WrittenArgument::keyword);
  return found == arguments.end() ? nullptr : &*found;
}

void WrittenCommand::set(const std::string& keyword, const std::string& value) {
  argument_for(*this, keyword) = {keyword, {value}};
}

void WrittenCommand::take_settings(const WrittenCommand& later) {
  for (const WrittenArgument& argument : later.arguments) {
    if (!argument.keyword.empty()) argument_for(*this, argument.keyword) = argument;
  }
}

std::string to_string(const WrittenCommand& command) {
  std::vector<std::string> arguments;
  for (const auto& [keyword, items, form] : command.arguments) {
    const std::string value = form == WrittenArgument::Form::list   ? cat("[", join(items), "]")
                              : form == WrittenArgument::Form::glob ? cat("{", join(items), "}")
                                                                    : join(items);
    arguments.push_back(cat(keyword, keyword.empty() ? "" : "=", value));
  }
  return cat(join(command.targets), command.targets.empty() ? "" : " = ", command.name, "(", join(arguments),
             ")");
}

}  // namespace headrace
