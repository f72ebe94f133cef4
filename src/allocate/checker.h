#pragma once

#include <string>
#include <vector>

#include "program/program.h"
#include "target/target.h"

namespace headrace {

// What is wrong with a mapping of the main entry point, a sentence a fault. The program must be valid, but
// the mapping may hold anything. It shares no code with the search, so that a mistake there is not repeated
// here.
std::vector<std::string> check_mapping(const Program& program, const Target& target, const Mapping& mapping);

}  // namespace headrace
