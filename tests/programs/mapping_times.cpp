// Prints, for the shapes of large networks: name, target, layers, contexts and the seconds that mapping took.
#include <chrono>
#include <iostream>

#include "allocate/allocate.h"
#include "allocate/models.h"

int main() try {
  using namespace headrace;
  using namespace headrace::testing;
  const auto measure = [](std::string_view name, const TransformerShape& shape, const std::string& target) {
    const Network net = transformer(shape);
    const auto start = std::chrono::steady_clock::now();
    const Mapping mapping = allocate(net.program(), *load_target(target));
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::cout << cat(name, "\t", target, "\t", net.program().main().layers.size(), "\t",
                     mapping.contexts.size(), "\t", taken.count(), "\n");
  };
  measure("ViT, 516 tokens, 6 blocks", {}, "hailo8l");
  measure("The same, with 60 blocks", {.blocks = 60}, "hailo8l");
  measure("The same, with 600 blocks", {.blocks = 600}, "hailo8l");
  measure("Qwen2-1.5B, 96 tokens", kQwen2, "hailo10h");
} catch (const std::exception& failure) {
  std::cerr << failure.what() << "\n";
  return 1;
}
