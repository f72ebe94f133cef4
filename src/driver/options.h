// Everything that a user can say, through flags or Python's arguments. What is unset is not an empty choice:
// it leaves an archive's own setting, or the default, in force.
#pragma once

#include "base/file.h"
#include "formats/archive/archive.h"

namespace headrace {

// A file, the bytes of one, or an archive that is open already.
struct ModelSource {
  std::string path;
  std::optional<Bytes> bytes;
  std::shared_ptr<const Archive> archive;

  Bytes content() const { return bytes ? *bytes : read_file(path); }
};

inline ModelSource source_of(const Archive& archive) {
  return {archive.name, std::nullopt, std::make_shared<const Archive>(archive)};
}

// A model script (.alls): a file, or text that `path` only names in messages.
struct ScriptSource {
  std::string path;
  std::optional<std::string> text;
  // Where the files that it names are. By default beside the script, or for text the working directory.
  std::string folder;
};

struct CalibrationOptions {
  static constexpr int64_t kDefaultSize = 64;

  std::string path;                 // a folder, an .npy or .npz file, or a list of files
  std::vector<NamedTensor> arrays;  // instead of a path; a single one needs no name
  std::optional<int64_t> size;

  bool is_given() const { return !path.empty() || !arrays.empty(); }
};

struct MappingOptions {
  std::optional<int64_t> batch;
  std::optional<int64_t> link_lanes;
  std::optional<int> effort;
  bool like_dfc = false;
  std::optional<int64_t> max_contexts;
  std::optional<double> fps;
  std::optional<double> max_utilization;  // a share of each resource

  bool is_given() const {
    return batch || link_lanes || effort || like_dfc || max_contexts || fps || max_utilization;
  }
};

struct LanguageOptions {
  static constexpr int64_t kDefaultContext = 2048;
  static constexpr int64_t kDefaultRank = 32;

  std::optional<int64_t> context_length;
  std::optional<int> weight_bits;
  std::optional<int64_t> lora_rank;  // that the mapping reserves room for
  std::string merged_lora;           // a PEFT folder

  bool is_given() const { return context_length || weight_bits || lora_rank || !merged_lora.empty(); }
};

struct Options {
  std::optional<std::string> name;
  std::optional<std::string> target;
  ParseOptions parse;
  ImageOptions image;
  OutputOptions output;
  std::optional<Directives> directives;  // replace those of an archive
  // Read in order, as one script. They replace an archive's, and any other option here overrides them.
  std::vector<ScriptSource> scripts;

  CalibrationOptions calibration;
  std::optional<int> opt_level;
  std::optional<int> compression_level;
  std::optional<float> min_snr;
  bool analyses_noise = false;

  MappingOptions mapping;
  LanguageOptions language;

  std::string dump_dir;
  int threads = 0;  // 0 for all that the process may use

  bool tunes_quantization() const { return opt_level || compression_level || min_snr; }
  bool asks_for_quantization() const {
    return calibration.is_given() || calibration.size || tunes_quantization() || analyses_noise;
  }
};

// Throws Error `usage` for a value out of range.
void check_options(const Options& options);

// An enum by the name that users type, with dashes or underscores. Throws Error `usage`, naming `flag`.
size_t choice_index(std::string_view flag, std::string name, std::string_view choices);

template <NamedEnum E>
E parse_choice(std::string_view flag, std::string name) {
  return static_cast<E>(choice_index(flag, std::move(name), enum_names(E{})));
}

// Class names, one a line. Of a line with tabs, the last column is the name. Throws Error `labels`.
std::vector<std::string> read_labels(const std::string& path);

// A text file as editors save them: with or without a byte order mark, in UTF-8 or UTF-16.
std::string utf8_text(const Bytes& file);

// Its lines, with any line ending. They are trimmed, and blank ones are dropped.
std::vector<std::string> text_lines(const Bytes& file);

}  // namespace headrace
