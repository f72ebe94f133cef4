#include "dfc/script/syntax.h"

namespace headrace {
namespace {

constexpr int kMaxListDepth = 16;

bool is_among(char character, std::string_view set) { return set.find(character) != std::string_view::npos; }

class StatementParser {
 public:
  StatementParser(std::string_view file, std::string_view text) : file_(file), text_(text) {
    if (text.find('\0') != std::string_view::npos)
      throw Error("script-syntax", cat(ticked(file), " is not text"),
                  "give a model script or its JSON file, saved as UTF-8");
  }

  std::vector<ScriptStatement> script() {
    std::vector<ScriptStatement> statements;
    while (skip_blanks(), !at_end()) {
      statements.push_back(statement());
      take(';');
    }
    return statements;
  }

  ScriptValue json_object() {
    is_json_ = true;
    if (skip_blanks(), peek() != '{') throw expected("`{`", "an NMS file is one JSON object");
    ScriptValue result = value();
    if (skip_blanks(), !at_end()) throw expected("nothing more", "an NMS file is one JSON object");
    return result;
  }

 private:
  using Kind = ScriptValue::Kind;

  bool at_end() const { return at_ == text_.size(); }
  char peek() const { return first_character(text_.substr(at_)).plain; }
  bool at_line_end() const { return at_end() || is_among(peek(), "\r\n"); }
  void advance() { at_ += first_character(text_.substr(at_)).bytes; }
  TextPlace since(size_t start) const { return {file_, text_, start, at_ - start}; }

  void skip_blanks() {
    while (!at_end()) {
      // A forum's code fence counts as a comment.
      if (peek() == '#' || text_.substr(at_).starts_with("```") || text_.substr(at_).starts_with("//")) {
        while (!at_line_end()) advance();
      } else if (is_among(peek(), " \t\r\n\f\v\x1a") || peek() == TypedCharacter::kInvisible) {
        advance();
      } else {
        return;
      }
    }
  }

  bool take(char wanted) {
    skip_blanks();
    if (peek() != wanted) return false;
    advance();
    return true;
  }

  Error expected(std::string_view what, std::string help) const {
    const std::string_view next = text_.substr(at_, first_character(text_.substr(at_)).bytes);
    const size_t offset = at_end() ? text_.find_last_not_of(" \t\r\n") + 1 : at_;
    return TextPlace{file_, text_, offset}.error(
        "script-syntax",
        cat("expected ", what, ", but ", at_end() ? "the script ends" : "found " + ticked(next)),
        std::move(help));
  }

  // Reads up to a character of `stops`, or the end of the line.
  std::string plain_text(std::string_view stops) {
    std::string text;
    for (; !at_line_end() && !is_among(peek(), stops); advance()) {
      const auto [plain, bytes] = first_character(text_.substr(at_));
      if (plain == TypedCharacter::kOther) {
        text += text_.substr(at_, bytes);
      } else if (plain != TypedCharacter::kInvisible) {
        text += plain;
      }
    }
    return text;
  }

  ScriptValue word(std::string_view what, std::string_view help) {
    skip_blanks();
    const size_t start = at_;
    std::string text = plain_text(" \t()[]{},;=#\"'");
    if (text.empty()) throw expected(what, std::string(help));
    return {Kind::word, std::move(text), {}, since(start)};
  }

  // A backslash is itself, as in a Windows path.
  ScriptValue quoted() {
    const size_t start = at_;
    const char quote = peek();
    advance();
    const size_t first = at_;
    while (!at_line_end() && peek() != quote) advance();
    const std::string_view text = text_.substr(first, at_ - first);
    close(start, quote);
    return {Kind::string, std::string(text), {}, since(start)};
  }

  ScriptValue glob() {
    const size_t start = at_;
    advance();
    std::string pattern = plain_text("}");
    close(start, '}');
    return {Kind::glob, std::move(pattern), {}, since(start)};
  }

  void close(size_t opening, char closer) {
    if (peek() != closer) throw never_closed(opening, closer);
    advance();
  }

  Error never_closed(size_t opening, char closer) const {
    const std::string opener(1, first_character(text_.substr(opening)).plain);
    return TextPlace{file_, text_, opening}.error(
        "script-syntax", cat("this ", ticked(opener), " is never closed"),
        cat("add the ", ticked(std::string(1, closer)), " that ends it"));
  }

  // Reads from an opening bracket to its closing one. A last comma is allowed.
  template <class ReadItem>
  void bracketed(ReadItem read_item) {
    const size_t opening = at_;
    const char closer = peek() == '(' ? ')' : peek() == '[' ? ']' : '}';
    advance();
    while (!take(closer)) {
      if (at_end()) throw never_closed(opening, closer);
      read_item();
      if (take(',') || peek() == closer) continue;
      if (at_end() || is_among(peek(), ")]}") || (starts_line() && starts_statement()))
        throw never_closed(opening, closer);
      throw expected(cat("`,` or ", ticked(std::string(1, closer))), "put a comma between values");
    }
  }

  bool starts_line() const {
    const size_t before = text_.find_last_not_of(" \t", at_ - 1);
    return before == std::string_view::npos || is_among(text_[before], "\r\n");
  }

  bool starts_statement() const {
    const size_t mark = text_.find_first_of("()\r\n", at_);
    return mark != std::string_view::npos && text_[mark] == '(';
  }

  ScriptValue value(int depth = 0) {
    skip_blanks();
    if (is_among(peek(), "\"'")) return quoted();
    if (peek() == '{' && !is_json_) return glob();
    if (!is_among(peek(), "[({")) return word("a value", "write a number, a name, a \"text\" or a [list]");
    if (depth == kMaxListDepth) throw expected("a value", "lists are nested too deeply here");
    const size_t start = at_;
    ScriptValue result = {peek() == '{' ? Kind::object : Kind::list};
    bracketed([&] {
      result.kind == Kind::object ? result.members.push_back(member(depth + 1))
                                  : result.items.push_back(value(depth + 1));
    });
    result.place = since(start);
    return result;
  }

  ScriptArgument member(int depth) {
    constexpr std::string_view kForm = "a member is `\"key\": value`";
    if (!is_among(peek(), "\"'")) throw expected("a key in quotes", std::string(kForm));
    ScriptValue key = quoted();
    if (!take(':')) throw expected("`:`", std::string(kForm));
    return {std::move(key), value(depth)};
  }

  ScriptArgument argument() {
    ScriptValue first = value();
    if (first.kind == Kind::word && take('=')) return {std::move(first), value()};
    return {std::nullopt, std::move(first)};
  }

  ScriptStatement statement() {
    constexpr std::string_view kForm = "a line is `command(arguments)` or `name = command(arguments)`";
    ScriptStatement result;
    do {
      skip_blanks();
      result.targets.push_back(peek() == '{' ? glob() : word("a command", kForm));
    } while (take(','));
    if (take('=')) {
      result.command = word("a command", kForm);
    } else if (result.targets.size() == 1 && result.targets[0].kind == Kind::word) {
      result.command = std::move(result.targets[0]);
      result.targets.clear();
    } else {
      throw expected("`=`", std::string(kForm));
    }
    if (skip_blanks(), peek() != '(') {
      throw result.command.place.error("script-syntax",
                                       cat("expected `(` after ", ticked(result.command.text.substr(0, 80))),
                                       cat(kForm, ", and a comment starts with `#`"));
    }
    result.command.text.erase(0, result.command.text.rfind('.') + 1);
    bracketed([&] { result.arguments.push_back(argument()); });
    return result;
  }

  std::string_view file_;
  std::string_view text_;
  size_t at_ = 0;
  bool is_json_ = false;
};

}  // namespace

std::vector<ScriptStatement> parse_statements(std::string_view file, std::string_view text) {
  return StatementParser(file, text).script();
}

ScriptValue parse_json_object(std::string_view file, std::string_view text) {
  return StatementParser(file, text).json_object();
}

}  // namespace headrace
