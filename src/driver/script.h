// Model scripts on their way into a compilation: docs/migration.md.
//
// A caller only fills `Options::scripts`. Every stage then reads them, keeps them in `Archive::scripts` with
// the NMS files that they name, and turns them into the archive's directives. Scripts that are given replace
// the archive's, so the same one given twice applies once, and an archive that was quantized with it stays
// quantized.
#pragma once

#include "base/reporter.h"
#include "driver/options.h"

namespace headrace {

// The text of scripts, and of the files that they name. Throws Error `file-read`, `script-syntax` or
// `script-argument`.
std::vector<ModelScript> load_scripts(const std::vector<ScriptSource>& sources, Reporter& reporter);

// The same, and checks them as one whole script, which needs no model. Also throws Error `script-command`.
std::vector<ModelScript> read_scripts(const std::vector<ScriptSource>& sources, Reporter& reporter);

// For an archive that has taken the other options. Also throws Error `no-such-layer`.
void apply_scripts(Archive& archive, const Options& options, Reporter& reporter);

// The error, with the place of the command that causes it, if it comes from applying the archive's scripts.
Error placed_in_scripts(const Error& error, const Archive& archive);

}  // namespace headrace
