#include "allocate/constraints.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "allocate/orders.h"
#include "target/link.h"

namespace headrace {
namespace {

// To three significant digits, or to a whole number.
std::string rounded(double amount) {
  if (amount >= 100 && amount < 1e15) return cat(std::llround(amount));
  const double unit =
      amount > 0 && std::isfinite(amount) ? std::pow(10, std::floor(std::log10(amount)) - 2) : 1;
  return cat(std::round(amount / unit) * unit);
}

// A resource, and how much of it each layer would take.
struct Shortage {
  std::string resource;
  double capacity;
  std::vector<double> by_layer;
  double overhead = 0;

  double need() const {
    double total = overhead;
    for (const double amount : by_layer) total += amount;
    return total;
  }
  double pressure() const { return need() / capacity; }
};

Error refusal(const Function& function, std::string message, const Shortage& shortage, std::string help) {
  constexpr size_t kConsumersShown = 5;
  Diagnostic diagnostic = {Severity::error, "constraint", std::move(message), {}, std::move(help)};
  diagnostic.details.push_back(cat(shortage.resource, ": it needs ", rounded(shortage.need()),
                                   ", and the capacity is ", rounded(shortage.capacity)));
  if (shortage.pressure() <= 1)
    diagnostic.details.emplace_back(
        "nothing is short by itself, but that is the scarcest, and placement and waiting waste some");
  std::vector<std::pair<double, size_t>> largest;
  for (size_t layer = 0; layer < shortage.by_layer.size(); ++layer) {
    if (shortage.by_layer[layer] > 0) largest.emplace_back(-shortage.by_layer[layer], layer);
  }
  std::ranges::sort(largest);
  largest.resize(std::min(largest.size(), kConsumersShown));
  for (const auto& [amount, layer] : largest)
    diagnostic.details.push_back(cat("  ", describe(function.layers[layer]), " takes ", rounded(-amount)));
  return Error(std::move(diagnostic));
}

const Shortage& worst_of(const std::vector<Shortage>& shortages) {
  return *std::ranges::max_element(shortages, {}, &Shortage::pressure);
}

// The three resources of so many contexts, with each piece built to reach a level.
std::vector<Shortage> resources_at(const MappingProblem& problem, int level, int64_t contexts) {
  const std::vector<double> none(problem.pieces_of.size());
  const auto in_all = [contexts](int64_t room) {
    return static_cast<double>(room) * static_cast<double>(contexts);
  };
  std::vector<Shortage> shortages = {{"controllers", in_all(problem.room.controllers), none},
                                     {"subclusters", in_all(problem.room.subclusters), none},
                                     {"memory banks", in_all(problem.room.banks), none}};
  for (const Piece& piece : problem.pieces) {
    const std::vector<Reading>& readings = problem.readings[piece.layer];
    for (const Team& team : piece.design_at(level).teams) {
      std::vector<LineBuffer> buffers;
      for (const Reading& reading : readings) buffers.push_back({reading.depth(reading.lead)});
      const int64_t banks = problem.cutter.fit(team, readings, buffers, kMaxElements).banks;
      const auto nodes = static_cast<double>(team.shares.size());
      shortages[0].by_layer[piece.layer] += static_cast<double>(team.controllers);
      shortages[1].by_layer[piece.layer] += nodes * static_cast<double>(team.subclusters);
      shortages[2].by_layer[piece.layer] += nodes * static_cast<double>(banks);
    }
  }
  return shortages;
}

// `amount(layer)` for each of the NPU's.
template <class Amount>
std::vector<double> by_npu_layer(const Function& function, Amount amount) {
  std::vector<double> amounts(function.layers.size());
  for (int layer = 0; layer < std::ssize(amounts); ++layer) {
    if (function.layers[layer].device == Device::npu) amounts[layer] = static_cast<double>(amount(layer));
  }
  return amounts;
}

void keep_largest(std::vector<double>& amounts) {
  const auto largest = std::ranges::max_element(amounts);
  for (double& amount : amounts) amount = &amount == &*largest ? amount : 0;
}

// The stream that carries the most between the host and a layer.
Shortage busiest_stream(const MappingProblem& problem, double fps) {
  const Hardware& device = problem.hardware();
  const double gb_per_s = std::min(
      link_gb_per_s(device), device.stream_bytes_per_cycle * static_cast<double>(device.clock_mhz) / 1e3);
  std::vector<double> rates = by_npu_layer(problem.function(), [&](int layer) {
    const int result = problem.function().layers[layer].outputs[0];
    double bytes = problem.demands.faces_host(result) ? problem.values[result].bytes : 0;
    for (const Reading& reading : problem.readings[layer]) {
      if (reading.value >= 0 && problem.demands.faces_host(reading.value))
        bytes = std::max(bytes, problem.values[reading.value].bytes);
    }
    return bytes * fps / 1e6;
  });
  keep_largest(rates);
  return {"MB/s of one stream", 1e3 * gb_per_s, std::move(rates)};
}

// A layer's inputs reach it by stream, or through the ports of its cluster.
Shortage widest_join(const MappingProblem& problem) {
  const Hardware& device = problem.hardware();
  std::vector<double> inputs = by_npu_layer(problem.function(), [&](int layer) {
    return std::ranges::count_if(problem.readings[layer],
                                 [](const Reading& reading) { return reading.value >= 0; });
  });
  keep_largest(inputs);
  return {"streams and ports into one layer",
          static_cast<double>(device.streams_in + device.ports_per_cluster), std::move(inputs)};
}

// A barrier also waits for the layer or the stream that fills it.
Shortage slowest_layer(const MappingProblem& problem, double interval) {
  std::vector<double> cycles(problem.pieces_of.size());
  for (const Piece& piece : problem.pieces)
    cycles[piece.layer] = std::max(cycles[piece.layer], piece.designs.back().cycles);
  std::vector<double> paces = by_npu_layer(problem.function(), [&](int layer) {
    double filling = 0;
    for (const Reading& reading : problem.readings[layer]) {
      if (reading.value < 0 || !problem.demands[layer].is_barrier()) continue;
      const ValueUse& use = problem.values[reading.value];
      filling =
          std::max(filling, use.writing_pieces > 0 ? cycles[use.maker]
                                                   : stream_cycles(problem.hardware(), use.bytes, use.rows));
    }
    return cycles[layer] + filling;
  });
  keep_largest(paces);
  return {"cycles of the slowest layer, split as far as it can be", interval, std::move(paces)};
}

}  // namespace

Resources room_under(const Demands& demands, const UtilisationCaps& users, const UtilisationCaps& vendors) {
  const Hardware& device = demands.hardware();
  const Function& function = demands.function();
  const auto room = [&](std::string resource, int64_t per_cluster, double UtilisationCaps::* cap,
                        auto least_of) {
    const auto share = [&](double part) {
      return static_cast<int64_t>(part * static_cast<double>(device.clusters * per_cluster) + 1e-9);
    };
    std::vector<double> least = by_npu_layer(function, least_of);
    const auto most = std::ranges::max_element(least);
    const int64_t needed = most == least.end() ? 0 : static_cast<int64_t>(*most);
    if (share(users.*cap) >= needed)
      return std::max<int64_t>(1, std::min(share(users.*cap), std::max(share(vendors.*cap), needed)));
    keep_largest(least);
    throw refusal(function,
                  cat("a utilisation cap of ", 100 * users.*cap, "% leaves no room for a layer on ",
                      printable(device.name)),
                  {std::move(resource), static_cast<double>(share(users.*cap)), least}, "raise the cap");
  };
  return {room("controllers", device.controllers_per_cluster, &UtilisationCaps::controllers,
               // The first share of a split layer takes the most.
               [&](int layer) { return demands[layer].controllers({{}, demands[layer].whole().inputs}); }),
          room("subclusters", device.subclusters_per_cluster, &UtilisationCaps::subclusters,
               [](int) { return 1; }),
          room("memory banks", device.banks_per_cluster, &UtilisationCaps::banks, [](int) { return 2; })};
}

Error too_many_contexts(const MappingProblem& problem, int64_t allowed, int64_t found) {
  const Function& function = problem.function();
  std::vector<Shortage> shortages = resources_at(problem, std::numeric_limits<int>::max(), allowed);
  // Each host layer between two of the NPU's ends a context.
  const std::vector<int> trips = round_trips(problem);
  Shortage turns = {"contexts, with the host's layers between them", static_cast<double>(allowed),
                    std::vector<double>(trips.size()), 1};
  int deepest = 0;
  for (const Piece& piece : problem.pieces) deepest = std::max(deepest, trips[piece.layer]);
  for (int trip = 1; trip <= deepest; ++trip)
    turns.by_layer[std::ranges::find(trips, trip) - trips.begin()] = 1;
  if (turns.pressure() > 1) shortages = {turns};
  if (worst_of(shortages).pressure() <= 1) shortages.push_back(widest_join(problem));
  const Shortage& worst = worst_of(shortages);
  return refusal(
      function,
      cat("the model does not fit ", count_of(allowed, "context"), " on ", printable(problem.hardware().name),
          "; the fewest found is ", found),
      worst,
      cat("allow ", found,
          worst.resource == "memory banks" ? ", or compile with a higher --compression-level" : ""));
}

Error pin_too_large(const MappingProblem& problem, int pin) {
  std::vector<Shortage> shortages = resources_at(problem, std::numeric_limits<int>::max(), 1);
  for (Shortage& shortage : shortages) {
    for (int layer = 0; layer < std::ssize(shortage.by_layer); ++layer) {
      if (problem.pins.of_layer(layer) != pin) shortage.by_layer[layer] = 0;
    }
  }
  return refusal(problem.function(),
                 cat("the layers pinned to ", ticked(problem.pins[pin].context),
                     " do not fit one context on ", printable(problem.hardware().name)),
                 worst_of(shortages), "pin fewer layers to it, or raise the utilisation cap");
}

Error too_slow(const MappingProblem& problem, double fps, int64_t batch, const Estimate& found) {
  const Hardware& device = problem.hardware();
  const Function& function = problem.function();
  const double interval = device.cycles(1000 / fps);
  const int64_t contexts = std::ssize(found.contexts);
  // Contexts share a frame's time, so each must be that much faster.
  std::vector<Shortage> shortages =
      resources_at(problem, level_of(interval / static_cast<double>(contexts)), contexts);
  shortages.push_back(busiest_stream(problem, fps));
  shortages.push_back({"subclusters, if none ever waits", static_cast<double>(problem.room.subclusters),
                       by_npu_layer(function, [&](int layer) {
                         return problem.demands[layer].work(problem.demands[layer].whole()).products /
                                interval;
                       })});
  shortages.push_back(slowest_layer(problem, interval));
  if (contexts > 1) {
    const auto loading = [&](int layer) {
      const auto bytes =
          static_cast<double>(problem.demands[layer].weight_bytes(problem.demands[layer].whole()));
      return device.milliseconds(load_cycles(device, bytes) - load_cycles(device, 0));
    };
    shortages.push_back({cat("ms to load ", contexts, " contexts for a batch of ", batch),
                         1000 * static_cast<double>(batch) / fps, by_npu_layer(function, loading),
                         device.context_switch_ms * static_cast<double>(contexts)});
  }
  return refusal(function,
                 cat("the model does not reach ", fps, " frames a second on ", printable(device.name),
                     "; the best found is an estimated ", rounded(frames_per_second(device, found))),
                 worst_of(shortages),
                 cat("ask for less, or try a smaller --input-shape", contexts > 1 ? ", a larger --batch" : "",
                     " or a higher --effort"));
}

}  // namespace headrace
