// mapping_trials GRAPHS SMALL_GRAPHS: runs that many trials of totality and of quality, and prints the
// figures.
#include <iostream>

#include "allocate/trials.h"

int main(int count, char** words) try {
  using namespace headrace;
  if (count != 3) throw std::invalid_argument("usage: mapping_trials GRAPHS SMALL_GRAPHS");
  const uint64_t graphs = std::stoull(words[1]);
  testing::Variety variety;
  int64_t failures = 0;
  for (uint64_t seed = 1; seed <= graphs; ++seed) {
    const std::string fault = testing::totality_trial(seed, seed % 2 == 0, variety);
    if (fault.empty()) continue;
    ++failures;
    std::cout << "seed " << seed << ": " << fault << "\n";
  }
  std::cout << graphs << " random graphs, half of them run on both engines: " << failures << " failures\n";
  for_each_field(variety, [](std::string_view name, int64_t times) {
    std::cout << "  " << name << ": " << times << "\n";
  });

  const uint64_t trials = std::stoull(words[2]);
  double total = 0;
  double worst = 0;
  for (uint64_t seed = 1; seed <= trials; ++seed) {
    const double excess = 100 * (testing::quality_trial(seed) - 1);
    total += excess;
    worst = std::max(worst, excess);
  }
  std::cout << trials << " branching graphs, slower than the best partition by "
            << total / static_cast<double>(trials) << "% on average, and " << worst << "% at worst\n";
  return failures == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << "\n";
  return 2;
}
