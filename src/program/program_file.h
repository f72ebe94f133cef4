// The .hrp file: a header, the program's description, and its constants. See docs/formats.md.
#pragma once

#include <string>

#include "base/function_ref.h"
#include "program/program.h"

namespace headrace {

inline constexpr uint32_t kProgramVersion = 1;

bool is_program_file(const Bytes& file);

// Checks and validates the program. Its constants are views of `file`, and `name` is for messages.
Program parse_program(const Bytes& file, const std::string& name);

// Passes the file to `write`, piece by piece.
void write_program(const Program& program, FunctionRef<void(std::string_view)> write);

void save_program(const Program& program, const std::string& path);

}  // namespace headrace
