#include "base/bytes.h"

#include <algorithm>

#include "support/errors.h"

namespace headrace {
namespace {

using testing::fails_with;

TEST(Bytes, SliceOutlivesItsSource) {
  const Bytes slice = Bytes(std::string(100, 'a') + "bc").slice(99, 3);
  EXPECT_EQ(slice.text(), "abc");
}

TEST(Bytes, ChecksRangesWithoutOverflow) {
  const Bytes bytes("abcd");
  EXPECT_TRUE(bytes.contains(4, 0));
  EXPECT_FALSE(bytes.contains(5, 0));
  EXPECT_FALSE(bytes.contains(2, UINT64_MAX));
  EXPECT_THROW(bytes.slice(3, 2), InternalError);
}

TEST(Buffer, IsAlignedAndZeroedWithSlack) {
  for (const size_t size : {0, 1, 1000}) {
    const Buffer buffer(size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % Buffer::kAlignment, 0);
    EXPECT_EQ(std::count(buffer.data(), buffer.data() + size + Buffer::kSlack, std::byte{0}),
              size + Buffer::kSlack);
  }
}

TEST(Buffer, OnlyGrows) {
  Buffer buffer(100);
  const std::byte* first = buffer.data();
  buffer.reserve(10);
  EXPECT_EQ(buffer.data(), first);
  buffer.reserve(200);
  EXPECT_EQ(buffer.size(), 200);
}

TEST(Buffer, GetsMemoryOfItsOwnAfterAMove) {
  std::vector<Buffer> buffers(2);
  buffers[0].reserve(100);
  buffers[1] = std::move(buffers[0]);
  buffers[0].reserve(100);
  EXPECT_NE(buffers[0].data(), buffers[1].data());
}

TEST(Buffer, RefusesMoreThanTheMachineHas) {
  EXPECT_THAT([] { return Buffer(size_t{1} << 50U); }, fails_with("out-of-memory", "MiB"));
  EXPECT_THAT([] { return Buffer(SIZE_MAX); }, fails_with("out-of-memory", "MiB"));
}

}  // namespace
}  // namespace headrace
