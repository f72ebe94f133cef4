// What DFC is known to refuse or mishandle in a model script.
#pragma once

#include "dfc/rules/rule.h"
#include "dfc/script/syntax.h"
#include "formats/archive/archive.h"

namespace headrace {

struct ScriptFault {
  const Problem* problem = nullptr;
  std::optional<TextPlace> place;  // in the script or its NMS file; none for a line that is missing
  std::string detail;
  std::vector<std::string> onnx_nodes;
};

// `cut` has on the chip what DFC would be given. The scripts must have passed translate_scripts, and outlive
// the result. `controllers` is the number of layers that the chip can hold at once.
std::vector<ScriptFault> lint_scripts(std::span<const ModelScript> scripts, const Survey& cut,
                                      bool needs_normalization, int64_t controllers);

// Every problem that the lint can find.
std::vector<const Problem*> script_problems();
// Those about `nms_postprocess`, which `export` repairs only for a head that HailoRT decodes.
std::vector<const Problem*> nms_problems();

}  // namespace headrace
