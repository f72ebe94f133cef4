#include "driver/export.h"

#include "base/file.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "formats/onnx/export/qdq.h"
#include "formats/onnx/export/write.h"

namespace headrace {

Program export_model(const ModelSource& source, const Options& options, ExportFormat format,
                     const std::string& path, Reporter& reporter) {
  check_output_path(path, source.path);
  Program program = load_quantized(source, options, reporter);
  switch (format) {
    case ExportFormat::qdq: write_file(path, serialize_onnx(to_qdq(program), program.name)); break;
  }
  return program;
}

}  // namespace headrace
