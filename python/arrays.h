// NumPy arrays as tensors, and back. The Python side passes an array as (dtype name, shape, bytes), so that
// types which nanobind lacks, such as bfloat16, need no special case.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <tuple>

#include "base/tensor.h"

namespace headrace {

using BorrowedBytes =
    nanobind::ndarray<const uint8_t, nanobind::ndim<1>, nanobind::c_contig, nanobind::device::cpu>;
using OwnedBytes = nanobind::ndarray<nanobind::numpy, uint8_t, nanobind::ndim<1>>;

// Each has its name first.
using ArrayFromPython = std::tuple<std::string, std::string, std::vector<int64_t>, BorrowedBytes>;
using ArrayToPython = std::tuple<nanobind::bytes, std::string, std::vector<int64_t>, OwnedBytes>;

// Views that keep the arrays alive. The last of them may go on any thread, since nanobind takes the GIL then.
inline std::vector<NamedTensor> to_tensors(const std::vector<ArrayFromPython>& arrays) {
  std::vector<NamedTensor> tensors;
  for (const auto& [name, dtype_name, sizes, bytes] : arrays) {
    const std::optional<DType> dtype = parse_enum<DType>(dtype_name);
    if (!dtype)
      throw Error("input-shape", cat("headrace takes no arrays of ", dtype_name),
                  "give numbers, such as float32");
    const auto owner = std::make_shared<const BorrowedBytes>(bytes);
    tensors.push_back({name, Tensor(*dtype, Shape(sizes), Bytes(owner, bytes.data(), bytes.size()))});
  }
  return tensors;
}

// The tensors must share their memory with nothing, since Python may write to it.
inline std::vector<ArrayToPython> to_arrays(const std::vector<NamedTensor>& tensors) {
  std::vector<ArrayToPython> arrays;
  for (const auto& [name, tensor] : tensors) {
    const nanobind::capsule owner(new Tensor(tensor),
                                  [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
    const OwnedBytes bytes(const_cast<std::byte*>(tensor.bytes().data()), {tensor.bytes().size()}, owner);
    arrays.emplace_back(nanobind::bytes(name.data(), name.size()), to_string(tensor.dtype()),
                        tensor.shape().to_vector(), bytes);
  }
  return arrays;
}

}  // namespace headrace
