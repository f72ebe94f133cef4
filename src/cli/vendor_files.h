// How `inspect` shows the vendor's files.
#pragma once

#include "cli/json.h"
#include "driver/vendor_files.h"

namespace headrace {

// Both are empty for any other file. They list a HAR's own layers only if it cannot be imported.
std::string vendor_file_text(const VendorFile& file);
Document vendor_file_json(const VendorFile& file);

}  // namespace headrace
