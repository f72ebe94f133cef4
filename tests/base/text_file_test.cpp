#include "base/text_file.h"

#include <gmock/gmock.h>

namespace headrace {
namespace {

TEST(AsUtf8, JoinsAPairOfSurrogates) { EXPECT_EQ(as_utf8("\xFE\xFF\xD8\x3D\xDC\x08"), "🐈"); }

TEST(AsUtf8, KeepsWhatFollowsHalfAPair) {
  EXPECT_THAT(as_utf8("\xFE\xFF\xD8\x3D\x73\x2B"), ::testing::EndsWith("猫"));
}

TEST(PlainYaml, MendsPastedSpacesAroundNames) {
  EXPECT_EQ(plain_yaml("a\u00a0:\u00a01\u00a0\n\u00a0\u00a0b\u200bc: [1,\u202f2]\n"),
            "a : 1 \n  bc: [1, 2]\n");
}

TEST(PlainYaml, KeepsOddSpacesInPathsAndQuotations) {
  const std::string paths = "val: 検証\u3000(1)/a\u00a0\u00a0-b\ntrain: [\"\u3000a,\u3000b\", 'c:\u00a0']\n";
  EXPECT_EQ(plain_yaml(paths), paths);
  EXPECT_EQ(plain_yaml("-\u00a0it's:\u00a0'a'\u00a0# b\n"), "- it's: 'a' # b\n");
}

TEST(PlainYaml, KeepsOddSpacesAndJoinersInsideNames) {
  const std::string names = "names: [stop\u00a0sign, 赤\u3000信号, 🐈\u200d⬛]\n";
  EXPECT_EQ(plain_yaml(names), names);
}

}  // namespace
}  // namespace headrace
