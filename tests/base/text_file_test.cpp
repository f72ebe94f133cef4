#include "base/text_file.h"

#include <gmock/gmock.h>

namespace headrace {
namespace {

TEST(AsUtf8, JoinsAPairOfSurrogates) { EXPECT_EQ(as_utf8("\xFE\xFF\xD8\x3D\xDC\x08"), "🐈"); }

TEST(AsUtf8, KeepsWhatFollowsHalfAPair) {
  EXPECT_THAT(as_utf8("\xFE\xFF\xD8\x3D\x73\x2B"), ::testing::EndsWith("猫"));
}

}  // namespace
}  // namespace headrace
