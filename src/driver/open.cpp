#include "driver/open.h"

#include <filesystem>

#include "base/file.h"
#include "base/text_file.h"
#include "dfc/har/translate.h"
#include "dfc/hef/hef.h"
#include "driver/check_directives.h"
#include "driver/language/refusals.h"
#include "driver/sample_files.h"
#include "formats/checkpoint/peft.h"
#include "formats/onnx/read.h"
#include "io/image_file.h"
#include "io/npy.h"
#include "io/tar.h"
#include "program/attachments.h"
#include "program/program_file.h"

namespace headrace {
namespace {

// Files that people mistake for a model that headrace reads.
void refuse_other_kinds(const Bytes& file, const std::string& path) {
  const std::string_view start = file.text().substr(0, 4096);
  const auto refuse = [&](std::string_view what, std::string help) {
    throw Error("file-kind", cat(ticked(path), " is ", what, ", not a model that headrace reads"),
                std::move(help));
  };
  constexpr std::string_view kOrder = "the model comes first: an ONNX file, an archive or a program";
  if (file.size() == 0) refuse("empty", "copy or export the model again");
  if (is_image(file)) refuse("an image", std::string(kOrder));
  if (is_npy(file)) refuse("a NumPy array", std::string(kOrder));
  // A zip file with a pickle in it, or before PyTorch 1.6 the pickle alone.
  if (is_npz(file) ? file.text().find("data.pkl") != std::string_view::npos
                   : start.starts_with("\x80\x02\x8a\x0a"))
    refuse("a PyTorch checkpoint",
           "export it to ONNX first, with `torch.onnx.export` or `yolo export format=onnx`");
  if (is_npz(file) ? file.text().find("model.weights.h5") != std::string_view::npos
                   : start.starts_with("\x89HDF"))
    refuse("a Keras model", "convert it to ONNX first, with tf2onnx");
  if (is_npz(file)) refuse("a zip file", cat("unpack it if it holds the model. If it is data, ", kOrder));
  if (is_hef(file)) {
    throw Error(
        "file-kind",
        cat(ticked(path),
            " is a HEF, which only a Hailo chip runs: its layers and weights are in a "
            "closed format"),
        "start from the ONNX file or the HAR that it was made of; `headrace inspect` shows its streams");
  }
  if (start.size() > 8 && start.substr(4, 4) == "TFL3")
    refuse("a TensorFlow Lite model", "convert it to ONNX first, with tf2onnx");
  if (start.starts_with("GGUF"))
    refuse("a GGUF file", "give the Hugging Face folder that it was made of, with its float weights");
  if (start.size() > 10 && start.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6)) {
    refuse("a safetensors file", is_peft_folder(path)
                                     ? "it is an adapter: give its folder to --lora"
                                     : "give the whole Hugging Face folder, with its config.json");
  }
  if (const auto placeholder = placeholder_in(start)) refuse(placeholder->what, placeholder->help);
}

// Any file there may be read, but for what headrace itself writes.
bool is_data_in(const std::filesystem::path& file, const std::string& folder) {
  std::error_code unknown;
  const std::filesystem::path extension = file.extension();
  if (!is_regular_file(file, unknown) || extension == ".hrp" || extension == ".hra" || extension == ".html" ||
      extension == ".onnx")
    return false;
  // The hub's cache holds links, so the file itself may be elsewhere.
  for (std::filesystem::path above = canonical(absolute(file, unknown).parent_path(), unknown);
       above.has_relative_path(); above = above.parent_path()) {
    if (equivalent(above, folder, unknown)) return true;
  }
  return false;
}

}  // namespace

OpenedFile open_model(const ModelSource& source) {
  if (source.archive) return *source.archive;
  refuse_language_model(source, RefusedUse::archive);
  const Bytes file = source.content();
  if (is_program_file(file)) return parse_program(file, source.path);
  if (is_har(file)) return translate_har(parse_har(file, source.path), source.path);
  if (is_tar(file)) return parse_archive(file, source.path);
  refuse_other_kinds(file, source.path);
  return Archive{.name = std::filesystem::path(source.path).stem(),
                 .target = "hailo8",
                 .source = parse_onnx(file, source.path)};
}

OpenedFile open_checked(const ModelSource& source, const Options& options) {
  check_options(options);
  OpenedFile file = open_model(source);
  refuse_language_options(options);
  return file;
}

Archive open_archive(const ModelSource& source, const Options& options) {
  OpenedFile file = open_checked(source, options);
  if (const auto* program = std::get_if<Program>(&file)) {
    throw Error("file-kind",
                cat(ticked(source.path), " is a compiled program, which no longer has the float model"),
                is_language_model(*program) ? "start from the Hugging Face folder"
                                            : "start from the ONNX file, or from an archive");
  }
  return std::get<Archive>(std::move(file));
}

void refuse_language_options(const Options& options) {
  if (!options.language.is_given()) return;
  throw Error(
      "usage",
      "--context-length, --weight-bits, --lora-rank and --merge-lora are only for compiling a language model",
      "give a Hugging Face folder, or leave them out");
}

std::optional<std::string> target_in_archive(const ModelSource& source) {
  std::error_code unknown;
  if (!source.bytes && !std::filesystem::is_regular_file(source.path, unknown)) return std::nullopt;
  const Bytes file = source.content();
  return is_tar(file) ? std::optional(std::get<Archive>(open_model({source.path, file})).target)
                      : std::nullopt;
}

void apply_options(Archive& archive, const Options& options) {
  const auto override_with = [](auto& setting, const auto& given) {
    if (given != std::decay_t<decltype(given)>{}) setting = given;
  };
  archive.name = options.name.value_or(archive.name);
  archive.target = options.target.value_or(archive.target);

  const ParseOptions before = archive.parse_options;
  override_with(archive.parse_options.input_shapes, options.parse.input_shapes);
  override_with(archive.parse_options.start_nodes, options.parse.start_nodes);
  override_with(archive.parse_options.end_nodes, options.parse.end_nodes);
  if (archive.parse_options != before) archive.quantized.reset();

  if (const std::optional<Directives>& given = options.directives) {
    if (given->edits != archive.directives.edits || given->quantization != archive.directives.quantization)
      archive.quantized.reset();
    archive.directives = *given;
  }
  check_directives(archive.directives);

  ImageOptions& image = archive.image_options;
  if (options.image.preset) image = {options.image.preset};
  override_with(image.mean, options.image.mean);
  override_with(image.std, options.image.std);
  override_with(image.bgr, options.image.bgr);
  override_with(image.resize_mode, options.image.resize_mode);
  override_with(archive.output_options.head, options.output.head);
  override_with(archive.output_options.labels, options.output.labels);
}

bool is_named_as_hef(const std::string& path) { return has_extension(path, {".hef"}); }

void check_output_path(const std::string& path, const std::vector<std::string>& inputs) {
  if (is_named_as_hef(path)) {
    throw Error("no-hef", "headrace cannot write a HEF: the format that Hailo's chips load is closed",
                "write an .hrp to run on the CPU; for the chip, `headrace export --to dfc` prepares the "
                "vendor's compiler");
  }
  for (const std::string& input : inputs) {
    if (std::error_code unknown;
        std::filesystem::equivalent(path, input, unknown) || is_data_in(path, input)) {
      throw Error("usage", cat("writing ", ticked(path), " would overwrite an input"),
                  "give it another name");
    }
  }
  check_writable(path);
}

}  // namespace headrace
