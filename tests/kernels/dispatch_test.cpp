#include <cstdlib>

#include "emulated/tables.h"
#include "kernels/tables.h"
#include "support/errors.h"

namespace headrace::testing {
namespace {

#if defined(__aarch64__)
constexpr const char* kFastestName = "neon_dot";
constexpr const char* kForeignName = "avx2";
#else
constexpr const char* kFastestName = "avx512";
constexpr const char* kForeignName = "neon";
#endif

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
  EXPECT_EQ(best_under(kFastestName), available_isas().back());
  for (const Isa isa : available_isas()) EXPECT_EQ(best_under(cat(isa)), isa);
}

TEST_F(Dispatch, RefusesAnUnknownCap) {
  EXPECT_THAT([] { best_under("sse9"); }, fails_with("usage", "HEADRACE_ISA is `sse9`"));
}

TEST_F(Dispatch, RefusesACapOfAnotherArchitecture) {
  EXPECT_THAT([] { best_under(kForeignName); },
              fails_with("usage", "no instruction set of this architecture"));
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(Every, Table, ::testing::ValuesIn(available_kernels()),
                         [](const auto& test) { return cat(test.param->isa); });

#if defined(__x86_64__)
INSTANTIATE_TEST_SUITE_P(Emulated, Table, ::testing::ValuesIn(emulated_kernels()),
                         [](const auto& test) { return cat(test.param->isa); });
#endif

}  // namespace headrace::testing
