#include "allocate/pieces.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace headrace {
namespace {

// A layer that would need more pieces than this spills instead.
constexpr int64_t kMostPieces = 512;
// A piece may become this many nodes, for speed.
constexpr std::array<int64_t, 14> kNodeCounts = {2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 28, 40, 64};

// Part `index` of `parts` nearly equal ones, in whole units where there are enough of those.
Span part_of(Span whole, int64_t index, int64_t parts, int64_t unit) {
  const int64_t units = ceil_div(whole.count, unit);
  const int64_t first = index * units / parts * unit;
  return {whole.first + first, std::min((index + 1) * units / parts * unit, whole.count) - first};
}

}  // namespace

int level_of(double cycles) { return static_cast<int>(std::ceil(24 * std::log2(std::max(cycles, 1.0)))); }

int64_t Reading::depth(double lag) const {
  const double held = std::ceil((lag + trail) * static_cast<double>(rows) - 1e-6);
  return rows == 0 ? 0 : static_cast<int64_t>(std::clamp(held, 1.0, static_cast<double>(rows)));
}

const Design& Piece::design_at(int level) const {
  return *std::partition_point(designs.begin(), designs.end() - 1,
                               [level](const Design& design) { return design.level > level; });
}

Cutter::Cutter(const Hardware& hardware, const Resources& room)
    : hardware_(&hardware), room_(room), node_banks_(std::min(hardware.banks_per_cluster, room.banks)) {}

std::vector<Reading> Cutter::readings_of(const LayerDemand& demand) {
  std::vector<Reading> readings(demand.buffer_count());
  const int64_t rows = demand.grid().rows;
  for (int index = 0; index < demand.input_count(); ++index) {
    if (demand.is_stored(index)) continue;
    Reading& reading =
        readings[index] = {demand.layer().inputs[index], grid_of(demand.input(index).shape).rows, -1, -1};
    const int64_t last_need = demand.rows(index, rows - 1).end();
    reading.first_need = demand.rows(index, 0).end();
    const auto share = [](int64_t part, int64_t whole) {
      return static_cast<double>(part) / static_cast<double>(whole);
    };
    for (int64_t row = 0; row < rows; ++row) {
      const Span needed = demand.rows(index, row);
      reading.lead = std::max(reading.lead, share(needed.end(), reading.rows) - share(row, rows));
      reading.trail = std::max(reading.trail, share(row + 1, rows) - share(needed.first, reading.rows));
      reading.last_rows += needed.end() == last_need ? 1 : 0;
    }
  }
  if (demand.is_barrier()) readings.back() = {.rows = rows, .trail = 1};
  return readings;
}

Memory Cutter::fit(const Team& team, std::span<const Reading> readings, std::span<LineBuffer> buffers,
                   int64_t longest_skip) const {
  Memory memory;
  memory.spills_weights = weight_banks(*hardware_, team.weight_bytes, 1, false) >= node_banks_;
  const int64_t for_weights =
      weight_banks(*hardware_, team.weight_bytes, team.subclusters, memory.spills_weights);
  const auto bytes = [&](size_t at) {
    return buffers[at].spilled ? 0 : buffers[at].rows * team.row_bytes[at];
  };
  int64_t held = 0;
  const auto spill = [&](size_t at) {
    held -= bytes(at);
    buffers[at].spilled = memory.spills_buffers = true;
    memory.spilled_bytes += readings[at].rows * team.row_bytes[at];
  };
  for (size_t at = 0; at < buffers.size(); ++at) {
    held += bytes(at);
    if (bytes(at) > longest_skip &&
        bytes(at) - readings[at].depth(readings[at].lead) * team.row_bytes[at] > longest_skip)
      spill(at);
  }
  while (held > (node_banks_ - for_weights) * hardware_->bank_bytes) {
    size_t largest = 0;
    for (size_t at = 0; at < buffers.size(); ++at) largest = bytes(at) > bytes(largest) ? at : largest;
    spill(largest);
  }
  memory.banks = for_weights + buffer_banks(*hardware_, held);
  return memory;
}

// Chooses one layer's pieces, and lists the designs of each.
class Cutter::LayerCut {
 public:
  LayerCut(const Cutter& cutter, const LayerDemand& demand, std::span<const Reading> readings)
      : cutter_(cutter), device_(*cutter.hardware_), demand_(demand), readings_(readings) {}

  std::vector<Piece> pieces(int layer) const {
    constexpr int64_t kMostInputs = 4;
    Split split = choose_split(std::clamp<int64_t>(demand_.summed_inputs(), 1, kMostInputs));
    if (split.inputs > 1 && !can_join_all(split)) split = choose_split(1);
    std::vector<Piece> pieces;
    for (const Region& region : regions(demand_.grid().whole_row(), split))
      pieces.push_back({layer, region, split.inputs > 1, designs(region, split.inputs)});
    return pieces;
  }

 private:
  int64_t most_columns(const Region& region) const {
    return demand_.splits_columns() ? region.columns.count : 1;
  }
  int64_t most_channels(const Region& region) const {
    return demand_.channel_unit() > 0 ? region.channels.count / demand_.channel_unit() : 1;
  }

  Region region_at(const Region& whole, const Split& split, int64_t column, int64_t channel) const {
    const auto unit = [this](Span span, int64_t parts, int64_t least) {
      const int64_t lanes = std::lcm(device_.lanes, least);
      return span.count >= parts * lanes ? lanes : least;
    };
    const int64_t group = std::max<int64_t>(1, demand_.channel_unit());
    return {part_of(whole.columns, column, split.columns, unit(whole.columns, split.columns, 1)),
            part_of(whole.channels, channel, split.channels, unit(whole.channels, split.channels, group))};
  }

  std::vector<Region> regions(const Region& whole, const Split& split) const {
    std::vector<Region> all;
    for (int64_t column = 0; column < split.columns; ++column) {
      for (int64_t channel = 0; channel < split.channels; ++channel)
        all.push_back(region_at(whole, split, column, channel));
    }
    return all;
  }

  Team team_of(std::vector<Share> shares, int64_t partials = 0) const {
    Team team = {.shares = std::move(shares), .row_bytes = std::vector<int64_t>(demand_.buffer_count())};
    for (const Share& share : team.shares) {
      team.controllers += demand_.controllers(share);
      team.weight_bytes = std::max(team.weight_bytes, demand_.weight_bytes(share));
      for (int buffer = 0; buffer < demand_.buffer_count(); ++buffer) {
        if (demand_.rows_through(buffer, share) > 0)
          team.row_bytes[buffer] =
              std::max({team.row_bytes[buffer], demand_.row_bytes(buffer, share, partials), int64_t{1}});
      }
    }
    return team;
  }

  std::vector<Team> teams_for(const Region& region, const Split& split) const {
    const Span inputs = demand_.whole().inputs;
    std::vector<Share> shares;
    for (const Region& part : regions(region, split)) {
      for (int64_t index = 0; index < split.inputs; ++index)
        shares.push_back({part, part_of(inputs, index, split.inputs, 1)});
    }
    std::vector<Team> teams = {team_of(std::move(shares))};
    if (split.inputs > 1) teams.push_back(team_of({{region, {}}}, split.inputs));
    return teams;
  }

  // The banks of each of a team's nodes, with no skip to bridge and nothing spilled.
  int64_t plain_banks(const Team& team, bool with_buffers = true) const {
    int64_t bytes = 0;
    for (size_t at = 0; with_buffers && at < readings_.size(); ++at)
      bytes += readings_[at].depth(readings_[at].lead) * team.row_bytes[at];
    return weight_banks(device_, team.weight_bytes, team.subclusters, false) + buffer_banks(device_, bytes);
  }

  Resources resources_of(const std::vector<Team>& teams) const {
    Resources total;
    for (const Team& team : teams) {
      total.add({0, team.subclusters, plain_banks(team)}, std::ssize(team.shares));
      total.controllers += team.controllers;
    }
    return total;
  }

  // Resources, weighed by how scarce each is.
  double price(const Resources& taken) const {
    const Resources& room = cutter_.room_;
    return static_cast<double>(taken.controllers) / static_cast<double>(room.controllers) +
           static_cast<double>(taken.subclusters) / static_cast<double>(room.subclusters) +
           static_cast<double>(taken.banks) / static_cast<double>(room.banks);
  }

  // The teams of the last piece, which has the most channels, taken from the middle, where windows overlap
  // most.
  std::vector<Team> sample(const Split& split) const {
    return teams_for(region_at(demand_.grid().whole_row(), split, split.columns / 2, split.channels - 1),
                     {.inputs = split.inputs});
  }

  // `split` with the fewest ranges of channels at which every node has at most `banks`.
  std::optional<Split> narrowed(Split split, int64_t banks, bool with_buffers) const {
    const auto fits = [&](int64_t channels) {
      return std::ranges::all_of(sample({split.columns, channels, split.inputs}),
                                 [&](const Team& team) { return plain_banks(team, with_buffers) <= banks; });
    };
    split.channels = std::min(most_channels(demand_.grid().whole_row()), kMostPieces / split.columns);
    if (!fits(split.channels)) return std::nullopt;
    for (int64_t too_few = 0; split.channels - too_few > 1;) {
      const int64_t middle = std::midpoint(too_few, split.channels);
      (fits(middle) ? split.channels : too_few) = middle;
    }
    return split;
  }

  // A piece with a join must fit an empty context with a node on each cluster, and spill none of its parts.
  bool can_join(const std::vector<Team>& teams) const {
    return std::ssize(teams[0].shares) <= std::min(device_.clusters - 1, device_.ports_per_cluster) &&
           resources_of(teams).fits(cutter_.room_) && plain_banks(teams[0]) <= cutter_.node_banks_ &&
           plain_banks(teams[1]) < cutter_.node_banks_ &&
           resources_of(teams).banks + cutter_.node_banks_ <= cutter_.room_.banks;
  }
  bool can_join_all(const Split& split) const {
    return std::ranges::all_of(regions(demand_.grid().whole_row(), split), [&](const Region& region) {
      return can_join(teams_for(region, {.inputs = split.inputs}));
    });
  }

  std::optional<Split> cheapest_split(int64_t banks, bool with_buffers, int64_t most_inputs) const {
    std::optional<Split> best;
    double best_price = 0;
    const int64_t columns = std::min(most_columns(demand_.grid().whole_row()), kMostPieces);
    for (Split split; split.columns <= columns; split.columns += ceil_div(split.columns, 2)) {
      for (split.inputs = 1; split.inputs <= most_inputs; ++split.inputs) {
        const std::optional<Split> found = narrowed(split, banks, with_buffers);
        if (!found || (found->inputs > 1 && !can_join(sample(*found)))) continue;
        const double total =
            price(resources_of(sample(*found))) * static_cast<double>(found->columns * found->channels);
        if (!best || total < best_price) {
          best = found;
          best_price = total;
        }
      }
      // Narrower nodes only repeat the weights more often.
      if (best && (!with_buffers || split.columns >= 4 * best->columns)) break;
    }
    return best;
  }

  // Half a cluster leaves room for skip buffers, and packs well. What no split can fit, `fit` spills.
  Split choose_split(int64_t most_inputs) const {
    const int64_t half = std::max<int64_t>(2, cutter_.node_banks_ / 2);
    if (plain_banks(sample({})[0]) <= half) return {};
    if (const auto split = cheapest_split(half, true, most_inputs)) return *split;
    if (const auto split = cheapest_split(cutter_.node_banks_, true, 1)) return *split;
    return cheapest_split(half, false, 1).value_or(Split());
  }

  // Adds a design for each useful number of subclusters.
  void add_designs(std::vector<Team> teams, std::vector<Design>& designs) const {
    Work slowest;
    for (const Team& team : teams) {
      for (const Share& share : team.shares) {
        const Work work = demand_.work(share);
        slowest = {std::max(slowest.products, work.products), std::max(slowest.passing, work.passing)};
      }
    }
    // Each pair of subclusters takes a bank, and one must be left for rows.
    const int64_t most =
        std::min({device_.subclusters_per_node, cutter_.room_.subclusters, 2 * (cutter_.node_banks_ - 1)});
    for (int64_t& count = teams[0].subclusters; count <= most; count += ceil_div(count, 8)) {
      const double cycles = slowest.cycles(count);
      designs.push_back({teams, cycles, level_of(cycles)});
      if (cycles <= std::max(slowest.passing, 1.0)) break;
    }
  }

  std::vector<Design> designs(const Region& region, int64_t inputs) const {
    std::vector<Design> all;
    add_designs(teams_for(region, {.inputs = inputs}), all);
    for (const int64_t nodes : kNodeCounts) {
      if (inputs > 1 || nodes >= cutter_.room_.controllers) break;
      if (nodes <= most_columns(region)) add_designs(teams_for(region, {.columns = nodes}), all);
      if (nodes <= most_channels(region)) add_designs(teams_for(region, {.channels = nodes}), all);
    }
    std::vector<std::pair<double, size_t>> by_price;
    for (size_t index = 1; index < all.size(); ++index)
      by_price.emplace_back(price(resources_of(all[index].teams)), index);
    std::ranges::sort(by_price);
    std::vector<Design> useful = {all[0]};
    for (const auto& [cost, index] : by_price) {
      if (all[index].level < useful.back().level) useful.push_back(std::move(all[index]));
    }
    return useful;
  }

  const Cutter& cutter_;
  const Hardware& device_;
  const LayerDemand& demand_;
  std::span<const Reading> readings_;
};

std::vector<Piece> Cutter::cut(const LayerDemand& demand, int layer,
                               std::span<const Reading> readings) const {
  return LayerCut(*this, demand, readings).pieces(layer);
}

}  // namespace headrace
