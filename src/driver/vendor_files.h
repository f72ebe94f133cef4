// What is in a file that the vendor's compiler wrote, for `inspect`: docs/vendor-files.md.
#pragma once

#include "base/reporter.h"
#include "dfc/har/har.h"
#include "dfc/hef/hef.h"
#include "driver/options.h"

namespace headrace {

// Neither is set for any other kind of file. A compiled HAR has both.
struct VendorFile {
  std::optional<Har> har;
  std::optional<Hef> hef;
  bool is_model = true;  // whether the other commands can take it
};

// Warns of a wrong checksum, of a HAR that cannot be imported, and of a headrace program named as a HEF.
VendorFile inspect_vendor_file(const ModelSource& source, Reporter& reporter);

}  // namespace headrace
