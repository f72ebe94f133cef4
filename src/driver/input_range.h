// Whether data is in the units that a model takes.
#pragma once

#include "formats/archive/directives.h"
#include "program/processing.h"
#include "quant/samples.h"

namespace headrace {

// Over a few samples, evenly spaced.
ValueRange first_input_range(const Samples& samples);

// What black and white become, in the first channel.
ValueRange pixel_range(const Preprocessing& how);

// Whether `seen` passes the ends of `expected` by much, or fills little of it.
bool is_far_from(ValueRange expected, ValueRange seen);

// "0..255".
std::string range_text(ValueRange range);

}  // namespace headrace
