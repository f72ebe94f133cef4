#pragma once

#include "program/program.h"

namespace headrace {

// What a user needs to know of a program, in a few aligned lines: where it is cut, what runs on the host, its
// pre- and post-processing, its precision and noise, and its contexts. Names are printable.
std::string summary_text(const Program& program);

// The layers that cause most noise, and what would help. Empty unless the noise was analysed.
std::string noise_advice(const Program& program);

// "4.37 G".
std::string metric_text(double count);

}  // namespace headrace
