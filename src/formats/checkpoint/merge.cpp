#include "formats/checkpoint/merge.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "formats/checkpoint/peft.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

// It has no name, so it goes with its last view, however the process ends.
class ScratchFile {
 public:
  ScratchFile() {
    // /tmp is often in memory, and /var/tmp is not.
    const char* chosen = std::getenv("TMPDIR");
    folder_ = chosen != nullptr && *chosen != 0 ? chosen
              : ::access("/var/tmp", W_OK) == 0 ? "/var/tmp"
                                                : "/tmp";
    std::string path = folder_ + "/headrace-XXXXXX";
    descriptor_ = ::mkstemp(path.data());
    if (descriptor_ < 0) throw failure();
    ::unlink(path.c_str());
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { ::close(descriptor_); }

  // Several threads may write at once.
  void write(int64_t offset, const Bytes& bytes) const {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count =
          ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
      if (count < 0 && errno != EINTR) throw failure();
      done += std::max<ssize_t>(count, 0);
    }
  }

  Bytes view(size_t size) const {
    std::optional<Bytes> bytes = Bytes::map(descriptor_, size);
    if (!bytes) throw failure();
    return *std::move(bytes);
  }

 private:
  Error failure() const {
    const std::string reason = std::strerror(errno);
    return {"file-write", cat("cannot keep the merged weights in ", ticked(folder_), ": ", reason),
            "set TMPDIR to a folder with room for a copy of the model"};
  }

  std::string folder_;
  int descriptor_ = -1;
};

// bfloat16 would round away much of a small update.
DType merged_dtype(const Tensor& base) {
  return size_of(base.dtype()) == 2 ? DType::float16 : DType::float32;
}

Tensor merged_matrix(const Tensor& base, const LoraLayer& layer, ThreadPool& pool) {
  constexpr int64_t kBand = 64;
  const int64_t outputs = base.shape()[0];
  const int64_t inputs = base.shape()[1];
  const std::vector<float> down = layer.down.to_vector<float>();
  std::vector<float> up = layer.up.to_vector<float>();
  for (float& weight : up) weight = static_cast<float>(weight * layer.scale);
  // These refuse NaN and infinity.
  largest_weight(down, layer.module);
  largest_weight(up, layer.module);

  const Kernels& kernels = best_kernels();
  const DType dtype = merged_dtype(base);
  const ScratchFile file;
  pool.for_each(ceil_div(outputs, kBand), [&](int64_t band, int /*thread*/) {
    const int64_t first = band * kBand;
    const int64_t rows = std::min(kBand, outputs - first);
    std::vector<float> sums = base.slice(first, rows).to_vector<float>();
    for (int64_t column = 0; column < inputs; column += kStripColumns) {
      kernels.strip_product({.left = &up[first * layer.rank()],
                             .left_stride = layer.rank(),
                             .right = reinterpret_cast<const std::byte*>(&down[column]),
                             .right_stride = inputs,
                             .rows = rows,
                             .depth = layer.rank(),
                             .out = &sums[column],
                             .out_stride = inputs,
                             .adds = true});
    }
    file.write(first * inputs * size_of(dtype), Tensor::of(std::move(sums)).cast(dtype).bytes());
  });
  base.bytes().evict();
  return {dtype, base.shape(), file.view(base.size() * size_of(dtype))};
}

// By module. Whether they fit the config is for build_decoder to say.
TensorsByName linear_matrices(const Checkpoint& checkpoint) {
  TensorsByName matrices;
  const std::string logits = checkpoint.config.ties_embeddings ? "model.embed_tokens" : kLogitsModule;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!name.ends_with(".weight") || tensor.shape().rank() != 2 || !is_float(tensor.dtype()) ||
        tensor.shape()[1] % kStripColumns != 0 || tensor.size() == 0)
      continue;
    const std::string module = name.substr(0, name.rfind('.'));
    if (module.ends_with("_proj")) matrices[module] = tensor;
    if (module == logits) matrices[kLogitsModule] = tensor;
  }
  return matrices;
}

}  // namespace

Checkpoint merge_adapter(Checkpoint checkpoint, const std::string& folder, ThreadPool* pool,
                         Reporter& reporter) {
  const TensorsByName matrices = linear_matrices(checkpoint);
  LinearSizes sizes;
  for (const auto& [module, matrix] : matrices) sizes[module] = {matrix.shape()[0], matrix.shape()[1]};
  const LoraAdapter adapter = read_lora(open_peft_folder(folder), sizes, reporter);
  int64_t done = 0;
  for (const LoraLayer& layer : adapter.layers) {
    const Tensor& base = matrices.at(layer.module);
    checkpoint.tensors[layer.module + ".weight"] =
        pool != nullptr ? merged_matrix(base, layer, *pool) : Tensor::zeros(merged_dtype(base), base.shape());
    // The embeddings stay as they were, as they do when the adapter is loaded.
    if (layer.module == kLogitsModule) checkpoint.config.ties_embeddings = false;
    if (pool != nullptr) reporter.progress("merging", ++done, std::ssize(adapter.layers));
  }
  return checkpoint;
}

}  // namespace headrace
