#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <sstream>
#include <utility>

namespace headrace {
namespace {

void write_message(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

Terminal::Terminal() : draws_bars_(can_redraw()) {}

void Terminal::clear_bar() {
  if (std::exchange(bar_is_shown_, false)) write_message("\r\033[K");
}

void Terminal::report(const Diagnostic& diagnostic) {
  if (verbosity_ == Verbosity::quiet && diagnostic.severity == Severity::note) return;
  clear_bar();
  write_message(to_string(diagnostic) + "\n");
}

void Terminal::progress(std::string_view task, int64_t done, int64_t total) {
  using namespace std::chrono_literals;
  constexpr int64_t kBarWidth = 30;
  if (verbosity_ == Verbosity::quiet || task.empty()) return;
  const Clock::time_point now = Clock::now();
  const bool begins = task != task_;
  if (begins) {
    task_ = task;
    task_start_ = now;
  }
  if (done >= total) {
    task_.clear();
    clear_bar();
    if (verbosity_ == Verbosity::verbose)
      write_message(fmt::format("{}: {} in {:.2f} s\n", task, total,
                                std::chrono::duration<double>(now - task_start_).count()));
    return;
  }
  if (!begins && now - last_shown_ < (draws_bars_ ? 50ms : 5000ms)) return;
  last_shown_ = now;
  bar_is_shown_ = draws_bars_;
  const std::string bar(done * kBarWidth / total, '#');
  write_message(draws_bars_ ? fmt::format("\r{} [{:.<{}}] {}/{}\033[K", task, bar, kBarWidth, done, total)
                            : fmt::format("{}: {}/{}\n", task, done, total));
}

std::string read_all_input() {
  std::ostringstream text;
  text << std::cin.rdbuf();
  return std::move(text).str();
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  // A reader such as `head` has had enough, which is no reason to leave files unwritten.
  if (errno != EPIPE) throw Error("file-write", cat("cannot write the results: ", std::strerror(errno)));
}

}  // namespace headrace
