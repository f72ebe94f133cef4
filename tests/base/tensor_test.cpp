#include "base/tensor.h"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "base/file.h"
#include "support/temp_dir.h"

namespace headrace {
namespace {

using ::testing::ElementsAre;
using testing::TempDir;

TEST(Tensor, IsASharedViewOfAFileInItsStoredType) {
  const TempDir folder;
  write_file(folder / "weights", Tensor::of<float>({1, 2, 3, 4, 5, 6}).cast(DType::bfloat16).bytes().text());
  Tensor row;
  {
    const Bytes file = read_file(folder / "weights");
    row = Tensor(DType::bfloat16, {6}, file).reshaped({3, 2}).cast(DType::bfloat16).slice(1, 1);
    EXPECT_EQ(row.bytes().data(), file.data() + 4);
  }
  std::filesystem::remove(folder / "weights");
  EXPECT_EQ(row.dtype(), DType::bfloat16);
  EXPECT_EQ(row.shape(), (Shape{1, 2}));
  EXPECT_THAT(row.to_vector<float>(), ElementsAre(3, 4));
}

TEST(Tensor, ReadsNothingUntilItsValuesAreWanted) {
  constexpr size_t kSize = size_t{1} << 20U;
  void* unreadable = mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(unreadable, MAP_FAILED);
  const Tensor weights(DType::float16, {512, 1024}, Bytes(nullptr, unreadable, kSize));
  EXPECT_EQ(weights.reshaped({1024, 512}).slice(8, 2).cast(DType::float16).size(), 1024);
  munmap(unreadable, kSize);
}

TEST(Tensor, CopiesMisalignedBytes) {
  const Bytes padded(cat("x", Tensor::of<int32_t>({7, -7}).bytes().text()));
  const Tensor tensor(DType::int32, {2}, padded.slice(1, 8));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.bytes().data()) % 4, 0);
  EXPECT_THAT(tensor.to_vector<int32_t>(), ElementsAre(7, -7));
}

TEST(Tensor, ComparesTypeShapeAndBits) {
  EXPECT_EQ(Tensor::scalar(NAN), Tensor::scalar(NAN));
  EXPECT_NE(Tensor::scalar(0.0F), Tensor::scalar(-0.0F));
  EXPECT_NE(Tensor::scalar(0.0F), Tensor::scalar(0));
  EXPECT_NE(Tensor::scalar(0.0F), Tensor::zeros(DType::float32, {1}));
  EXPECT_EQ(Tensor(), Tensor::zeros(DType::float32, {0}));
}

TEST(Tensor, TreatsMisuseAsABug) {
  const Tensor tensor = Tensor::of<float>({1, 2});
  EXPECT_THROW(tensor.values<int32_t>(), InternalError);
  EXPECT_THROW(tensor.reshaped({3}), InternalError);
  EXPECT_THROW(tensor.reshaped(Shape{2}.with(0, Dim::up_to(2))), InternalError);
  EXPECT_THROW(tensor.slice(1, 2), InternalError);
}

}  // namespace
}  // namespace headrace
