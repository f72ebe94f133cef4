#include <cstdlib>

#include "kernels/tables.h"
#include "support/errors.h"

namespace headrace::testing {
namespace {

std::vector<Isa> available_isas() {
  std::vector<Isa> isas;
  for (const Kernels* table : available_kernels()) isas.push_back(table->isa);
  return isas;
}

class Dispatch : public ::testing::Test {
 protected:
  ~Dispatch() override { unsetenv("HEADRACE_ISA"); }

  static Isa best_under(const std::string& cap) {
    setenv("HEADRACE_ISA", cap.c_str(), 1);
    return best_kernels().isa;
  }
};

TEST_F(Dispatch, PicksTheFastestTableUnderTheCap) {
  EXPECT_EQ(available_isas().front(), Isa::scalar);
  EXPECT_EQ(best_under(""), available_isas().back());
  EXPECT_EQ(best_under("avx512"), available_isas().back());
  for (const Isa isa : available_isas()) EXPECT_EQ(best_under(cat(isa)), isa);
}

TEST_F(Dispatch, RefusesAnUnknownCap) {
  EXPECT_THAT([] { best_under("sse9"); }, fails_with("usage", "HEADRACE_ISA is `sse9`"));
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(Every, Table, ::testing::ValuesIn(available_isas()),
                         [](const auto& test) { return cat(test.param); });

}  // namespace headrace::testing
