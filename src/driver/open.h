// Opening whatever file the user names. Files are told apart by content.
#pragma once

#include <variant>

#include "driver/options.h"

namespace headrace {

// An ONNX file or a vendor HAR opens as an archive that has been through no stage yet.
using OpenedFile = std::variant<Archive, Program>;

// Throws Error `file-kind` for a file that is something else, such as an image or a PyTorch checkpoint.
OpenedFile open_model(const ModelSource& source);

// The same, with the options checked for a model that is a file.
OpenedFile open_checked(const ModelSource& source, const Options& options);

// The same, and throws Error `file-kind` for a program.
Archive open_archive(const ModelSource& source, const Options& options);

// Throws Error `usage` for the options that only a Hugging Face folder takes.
void refuse_language_options(const Options& options);

// Overrides the archive's settings with those that the user has given now. A quantized program does not
// survive a change to the graph's edges.
void apply_options(Archive& archive, const Options& options);

// Throws what writing a program or an archive there would throw, so that it is found before the long work.
// That includes Error `no-hef`, and `usage` for overwriting one of `inputs`.
void check_output_path(const std::string& path, const std::vector<std::string>& inputs = {});

bool is_named_as_hef(const std::string& path);

// Nothing for any other kind of file.
std::optional<std::string> target_in_archive(const ModelSource& source);

}  // namespace headrace
