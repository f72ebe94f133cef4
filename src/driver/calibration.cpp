#include "driver/calibration.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/file.h"
#include "base/ledger.h"
#include "driver/input_range.h"
#include "driver/preprocessing.h"
#include "driver/sample_files.h"
#include "io/image_file.h"
#include "io/npy.h"
#include "runtime/preprocess.h"

namespace headrace {
namespace {

std::vector<std::string> listed_files(const std::string& list, const Bytes& file) {
  std::vector<std::string> paths = text_lines(file);
  std::erase_if(paths, [](const std::string& line) { return line.starts_with('#'); });
  for (std::string& path : paths) {
    if (path.size() > 2 && path.front() == '"' && path.back() == '"') path = path.substr(1, path.size() - 2);
    const std::optional<std::string> found =
        find_listed_file(path, std::filesystem::path(list).parent_path());
    if (!found) {
      throw Error("calib-data",
                  cat(ticked(list), " is no array, and as a list of files it names ",
                      ticked(path.substr(0, 80)), ", which does not exist"),
                  "--calib takes a folder of images, an .npy or .npz file, or a list of such files");
    }
    path = *found;
  }
  return paths;
}

Tensor normalized_pixels(const Tensor& pixels, const Preprocessing& how) {
  std::vector<float> values = pixels.to_vector<float>();
  const int64_t run = how.channels_last ? 1 : pixels.shape().elements(2, 4);
  for (size_t at = 0; at < values.size(); ++at) {
    const size_t channel = at / run % how.mean.size();
    values[at] = (values[at] - how.mean[channel]) / how.std[channel];
  }
  return Tensor::of(pixels.shape(), std::move(values));
}

class CalibrationReader {
 public:
  CalibrationReader(const CalibrationOptions& options, const std::vector<PortType>& inputs,
                    const std::optional<Preprocessing>& preprocessing, bool user_normalizes,
                    Reporter& reporter, FrameMaker make_frame)
      : options_(options),
        inputs_(inputs),
        preprocessing_(preprocessing),
        user_normalizes_(user_normalizes),
        reporter_(reporter),
        make_frame_(std::move(make_frame)) {}

  CalibrationData read() {
    if (!options_.arrays.empty())
      return from_arrays(1, [&](size_t /*file*/) { return stacks_of(options_.arrays); });
    std::error_code unknown;
    if (std::filesystem::is_directory(options_.path, unknown))
      return from_files(list_samples(options_.path, reporter_));
    const Bytes file = read_file(options_.path);
    if (is_npy(file) || is_npz(file)) return from_array_files({options_.path});
    if (is_image(file)) return from_images({options_.path});
    return from_files(listed_files(options_.path, file));
  }

 private:
  std::vector<int64_t> pick(int64_t available) const {
    if (available == 0)
      throw Error(
          "calib-data",
          cat(options_.path.empty() ? "the calibration data" : ticked(options_.path), " has no samples"),
          "--calib takes JPEG, PNG, BMP or WebP images, or .npy or .npz files");
    if (options_.size > available)
      reporter_.note("calib-size", cat("--calib-size is ", *options_.size, ", but there are only ",
                                       count_of(available, "sample")));
    return evenly_spaced(std::min(available, options_.size.value_or(CalibrationOptions::kDefaultSize)),
                         available);
  }

  CalibrationData from_files(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) FileLedger::add_input(path);
    return std::ranges::all_of(paths, is_array_path) ? from_array_files(paths) : from_images(paths);
  }

  CalibrationData from_array_files(const std::vector<std::string>& paths) {
    return from_arrays(paths.size(), [&](size_t file) {
      std::vector<NamedTensor> arrays = read_arrays(paths[file]);
      try {
        return stacks_of(std::move(arrays));
      } catch (const Error& error) {
        throw error.with_detail(cat("in ", ticked(paths[file])));
      }
    });
  }

  // A damaged image gives way to the next that is not taken, or if there is none, to an earlier one. Returns
  // them, and how many were damaged.
  std::pair<std::vector<std::string>, int64_t> pick_images(const std::vector<std::string>& paths) const {
    constexpr std::string_view kTask = "checking images";
    const std::vector<int64_t> wanted = pick(std::ssize(paths));
    std::set<int64_t> untried;
    for (int64_t index = 0; index < std::ssize(paths); ++index) untried.insert(untried.end(), index);
    std::vector<std::string> picked;
    int64_t damaged = 0;
    while (picked.size() < wanted.size() && !untried.empty()) {
      reporter_.progress(kTask, std::ssize(picked), std::ssize(wanted));
      const auto next = untried.lower_bound(std::min(wanted[picked.size()], *untried.rbegin()));
      const std::string& path = paths[*next];
      untried.erase(next);
      try {
        read_image(path);
        picked.push_back(path);
      } catch (const Error& error) {
        if (picked.empty() && untried.empty()) throw;
        skip_damaged_image(path, error, reporter_);
        ++damaged;
      }
    }
    reporter_.progress(kTask, std::ssize(wanted), std::ssize(wanted));
    return {std::move(picked), damaged};
  }

  CalibrationData from_images(const std::vector<std::string>& paths) const {
    if (inputs_.size() != 1)
      throw Error("calib-data",
                  cat("the model has ", count_of(std::ssize(inputs_), "input"),
                      ", so images alone cannot calibrate it"),
                  "give an .npz file with an array for each input");
    if (!preprocessing_ && !make_frame_) throw preprocessing_needed(inputs_[0].name, inputs_[0].type.shape);
    const auto [picked, damaged] = pick_images(paths);
    const auto load = [picked = picked, how = preprocessing_, make_frame = make_frame_,
                       type = inputs_[0].type](int64_t index) {
      const Image image = read_image(picked[index]);
      return std::vector{how ? prepare_image(image, *how, type).input : make_frame(image)};
    };
    CalibrationData data = {{std::ssize(picked), load}, picked, std::ssize(paths) - damaged, true};
    std::ranges::transform(picked, data.sample_names.begin(), ticked);
    return data;
  }

  std::vector<SampleStack> stacks_of(std::vector<NamedTensor> arrays) const {
    if (arrays.size() == 1 && inputs_.size() == 1 && !options_.path.empty()) arrays[0].name.clear();
    const std::vector<Tensor> ordered = by_input(inputs_, arrays);
    std::vector<SampleStack> stacks;
    for (size_t index = 0; index < ordered.size(); ++index)
      stacks.emplace_back(inputs_[index], ordered[index]);
    const auto longest = std::ranges::max_element(stacks, {}, &SampleStack::count);
    for (size_t index = 0; index < stacks.size(); ++index) {
      if (stacks[index].count() == longest->count() || stacks[index].count() == 1) continue;
      throw Error(
          "calib-shape",
          cat("input ", ticked(inputs_[index].name), " has ", count_of(stacks[index].count(), "sample"),
              ", but ", ticked(inputs_[longest - stacks.begin()].name), " has ", longest->count()),
          "give each input the same number, or one that serves for all");
    }
    return stacks;
  }

  CalibrationData from_arrays(size_t files,
                              const std::function<std::vector<SampleStack>(size_t)>& stacks_in) {
    // A compressed file is in memory while it is open, so only those with a picked sample stay so.
    std::map<size_t, std::vector<SampleStack>> stacks;
    std::vector<int64_t> starts = {0};
    for (size_t file = 0; file < files; ++file) {
      stacks.clear();
      stacks[file] = stacks_in(file);
      starts.push_back(starts.back() + std::ranges::max(stacks[file], {}, &SampleStack::count).count());
    }
    const std::vector<int64_t> picked = pick(starts.back());
    const auto file_of = [starts](int64_t sample) -> size_t {
      return std::ranges::upper_bound(starts, sample) - starts.begin() - 1;
    };
    for (const int64_t sample : picked) {
      if (const size_t file = file_of(sample); !stacks.contains(file)) stacks[file] = stacks_in(file);
    }
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const SampleStack& stack = stacks.begin()->second[index];
      if (!stack.is_transposed()) continue;
      reporter_.note("calib-layout", cat("the calibration data is ", stack.array().shape(), " and input ",
                                         ticked(inputs_[index].name), " is ", inputs_[index].type.shape,
                                         ", so its channels are moved"));
    }
    const auto stored = [stacks, starts, picked, file_of](int64_t index) {
      const size_t file = file_of(picked[index]);
      std::vector<Tensor> sample;
      for (const SampleStack& stack : stacks.at(file))
        sample.push_back(stack.sample((picked[index] - starts[file]) % stack.count()));
      return sample;
    };
    const std::optional<Preprocessing> how = normalization_for({std::ssize(picked), stored});
    const auto load = [stored, how, inputs = inputs_](int64_t index) {
      std::vector<Tensor> sample = stored(index);
      if (how) sample[0] = normalized_pixels(sample[0], *how);
      for (size_t at = 0; at < sample.size(); ++at) sample[at] = sample[at].cast(inputs[at].type.dtype);
      return sample;
    };
    CalibrationData data = {{std::ssize(picked), load}, {}, starts.back(), how.has_value()};
    for (const int64_t index : picked) data.sample_names.push_back(cat("sample ", index));
    return data;
  }

  std::optional<Preprocessing> normalization_for(const Samples& stored) const {
    if (!preprocessing_ || !is_float(inputs_[0].type.dtype)) return std::nullopt;
    const auto all_are = [](const std::vector<float>& values, float value) {
      return std::ranges::count(values, value) == std::ssize(values);
    };
    if (all_are(preprocessing_->mean, 0) && all_are(preprocessing_->std, 1)) return std::nullopt;
    if (stored.load(0)[0].dtype() != DType::uint8) {
      if (!user_normalizes_) return std::nullopt;
      const auto [lowest, highest] = first_input_range(stored);
      // Resampling overshoots a little, but no pixels are as dark or as negative as this.
      if (const bool shrinks = preprocessing_->std[0] > 16; lowest < -32 || (shrinks && highest < 8)) {
        reporter_.warn("calib-normalized",
                       cat("the calibration data spans ", lowest, "..", highest,
                           ", so it is normalized already, and is not normalized twice"),
                       "the mean and deviation still apply to images; if the array is meant as pixels, scale "
                       "it to 0..255");
        return std::nullopt;
      }
    }
    reporter_.note("calib-pixels",
                   "the calibration array is taken as pixels in the model's channel order, and is normalized "
                   "as images are");
    return preprocessing_;
  }

  const CalibrationOptions& options_;
  const std::vector<PortType>& inputs_;
  const std::optional<Preprocessing>& preprocessing_;
  bool user_normalizes_;
  Reporter& reporter_;
  FrameMaker make_frame_;
};

}  // namespace

CalibrationData open_calibration(const CalibrationOptions& options, const std::vector<PortType>& inputs,
                                 const std::optional<Preprocessing>& preprocessing, bool user_normalizes,
                                 Reporter& reporter, const FrameMaker& make_frame) {
  if (inputs.empty()) throw Error("calib-data", "the model has no inputs to calibrate", "leave out --calib");
  return CalibrationReader(options, inputs, preprocessing, user_normalizes, reporter, make_frame).read();
}

}  // namespace headrace
