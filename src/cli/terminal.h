#pragma once

#include <chrono>

#include "base/reporter.h"

namespace headrace {

enum class Verbosity { quiet, normal, verbose };

// Messages and progress, on stderr: bars on a terminal, and plain lines elsewhere. Quiet keeps only warnings
// and errors, and verbose adds each task's time.
class Terminal final : public Reporter {
 public:
  Terminal();

  void set_verbosity(Verbosity verbosity) { verbosity_ = verbosity; }
  Verbosity verbosity() const { return verbosity_; }

  // For a command that does its work, and whose answer is no.
  void set_exit_status(int status) { exit_status_ = status; }
  int exit_status() const { return exit_status_; }

  void report(const Diagnostic& diagnostic) override;
  void progress(std::string_view task, int64_t done, int64_t total) override;

 private:
  using Clock = std::chrono::steady_clock;

  void clear_bar();

  bool draws_bars_;
  bool bar_is_shown_ = false;
  Verbosity verbosity_ = Verbosity::normal;
  int exit_status_ = 0;
  std::string task_;
  Clock::time_point task_start_;
  Clock::time_point last_shown_;
};

// Stdin, to its end.
std::string read_all_input();

// Results, on stdout. Throws Error `file-write` if they cannot be written, unless the reader has left.
void print(std::string_view text);

}  // namespace headrace
