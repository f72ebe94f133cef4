#include "base/error.h"

#include <gmock/gmock.h>

#include "base/reporter.h"

namespace headrace {
namespace {

TEST(Error, SaysWhatWhereAndWhatNext) {
  const Error error = Error("calib-range", "it spans 0..255", "pass --std").with_detail("in `images`");
  EXPECT_EQ(error.code(), "calib-range");
  EXPECT_STREQ(error.what(), "error[calib-range]: it spans 0..255\n  in `images`\n  help: pass --std");
}

TEST(Error, HasNoControlCharacterButItsLineEnds) {
  EXPECT_STREQ(Error("a", "\x1b[2J", "one\ntwo\r").what(), "error[a]: \\x1b[2J\n  help: one\ntwo\\x0d");
}

TEST(Ensure, ThrowsAnInternalError) {
  ensure(true, "unused");
  EXPECT_THAT([] { ensure(false, "layer ", 3); }, ::testing::ThrowsMessage<InternalError>("layer 3"));
}

TEST(Reporter, MarksTheSeverity) {
  struct Transcript : Reporter {
    std::vector<std::string> lines;
    void report(const Diagnostic& diagnostic) override { lines.push_back(to_string(diagnostic)); }
  } transcript;
  transcript.note("a", "one");
  transcript.warn("b", "two");
  EXPECT_THAT(transcript.lines, ::testing::ElementsAre("note[a]: one", "warning[b]: two"));
}

}  // namespace
}  // namespace headrace
