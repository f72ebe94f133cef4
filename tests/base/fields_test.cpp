#include "base/fields.h"

#include <gmock/gmock.h>

#include "base/dtype.h"
#include "base/text.h"

namespace headrace {
namespace {

struct SampleRecord {
  int size = 3;
  DType type = DType::int8;
  HEADRACE_FIELDS(size, type)
};

TEST(Fields, AreVisitedInOrderByName) {
  const SampleRecord record;
  std::vector<std::string> seen;
  for_each_field(record,
                 [&](std::string_view name, const auto& value) { seen.push_back(cat(name, "=", value)); });
  EXPECT_THAT(seen, ::testing::ElementsAre("size=3", "type=int8"));
}

TEST(Fields, CanBeSetAndCompared) {
  SampleRecord record;
  for_each_field(record, [](std::string_view, auto& value) { value = {}; });
  EXPECT_TRUE((record == SampleRecord{0, DType::float32}));
  EXPECT_FALSE(record == SampleRecord());
}

TEST(NamedEnum, ConvertsToAndFromItsNames) {
  EXPECT_EQ(to_string(DType::bool_), "bool");
  EXPECT_EQ(parse_enum<DType>("float"), std::nullopt);
  for (size_t i = 0; i < enum_count<DType>(); ++i)
    EXPECT_EQ(parse_enum<DType>(to_string(static_cast<DType>(i))), static_cast<DType>(i));
}

}  // namespace
}  // namespace headrace
