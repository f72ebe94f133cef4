#include "driver/vendor_files.h"

#include "base/file.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "program/program_file.h"

namespace headrace {
namespace {

bool har_can_be_imported(const ModelSource& source, Reporter& reporter) {
  try {
    Reporter silent;
    load_float(source, {}, silent);
    return true;
  } catch (const Error& error) {
    const Diagnostic& refusal = error.diagnostic();
    reporter.report({Severity::warning, "har-unsupported", refusal.message, refusal.details, refusal.help});
    return false;
  }
}

}  // namespace

VendorFile inspect_vendor_file(const ModelSource& source, Reporter& reporter) {
  const Bytes bytes = source.content();
  VendorFile file;
  if (is_hef(bytes)) {
    file = {.hef = parse_hef(bytes, source.path), .is_model = false};
  } else if (is_har(bytes)) {
    file.har = parse_har(bytes, source.path);
    file.is_model = har_can_be_imported({source.path, bytes}, reporter);
    if (file.har->hef) file.hef = parse_hef(*file.har->hef, source.path);
  } else if (is_program_file(bytes) && is_named_as_hef(source.path)) {
    reporter.warn(
        "not-a-hef",
        cat(ticked(source.path), " is no HEF: it is a headrace program, and no Hailo chip loads it"),
        "`headrace run` runs it on the CPU; only the vendor's compiler writes a HEF");
  }
  if (file.hef && !file.hef->checksum_matches) {
    reporter.warn("hef-checksum", cat("the HEF fails its ", file.hef->checksum_kind, " checksum"),
                  "it is damaged or cut short: copy it again");
  }
  return file;
}

}  // namespace headrace
