#include "base/text.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "base/dtype.h"
#include "base/shape.h"

namespace headrace {
namespace {

using ::testing::ElementsAre;

TEST(Text, JoinsAnythingPrintable) {
  EXPECT_EQ(cat("a", std::string("b"), -3, " ", 0.1F, " ", 1e-9, " ", DType::int8, Shape{2}),
            "ab-3 0.1 1e-09 int8[2]");
  EXPECT_EQ(join(std::vector<std::string>{"", "b"}), ", b");
  EXPECT_EQ(join(std::vector{1, 2}, "x"), "1x2");
  EXPECT_EQ(count_of(1, "layer"), "1 layer");
  EXPECT_EQ(count_of(0, "layer"), "0 layers");
}

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(ticked("größe 猫 🐈"), "`größe 猫 🐈`");
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)") << "a control character of two bytes";
  EXPECT_EQ(printable("\xe0\x80\xaf"), R"(\xe0\x80\xaf)") << "an overlong form";
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)") << "a surrogate";
  EXPECT_EQ(printable("\xe7\x8c"), R"(\xe7\x8c)") << "a character cut short";
}

RC_GTEST_PROP(Printable, LeavesNothingToEscape, (const std::string& text)) {
  const std::string safe = printable(text);
  RC_ASSERT(std::ranges::none_of(safe, [](unsigned char byte) { return byte < ' '; }));
  RC_ASSERT(printable(safe) == safe);
}

TEST(NearMatches, RanksMisspellingsAndParts) {
  const std::vector<std::string> names = {"conv12", "conv1", "conv1", "/model.22/Concat", "softmax"};
  EXPECT_THAT(near_matches("Conv1", names), ElementsAre("conv1", "conv12"));
  EXPECT_THAT(near_matches("conv1", names, 1), ElementsAre("conv1"));
  EXPECT_THAT(near_matches("22/concat", names), ElementsAre("/model.22/Concat"));
  EXPECT_THAT(near_matches("resize", names), ElementsAre());
}

}  // namespace
}  // namespace headrace
