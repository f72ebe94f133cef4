#include "allocate/segment.h"

#include <numeric>
#include <utility>

namespace headrace {

Segment::Segment(const MappingProblem& problem, Steps& steps, int64_t longest_skip)
    : problem_(problem), steps_(steps), longest_skip_(longest_skip), flows_(problem.values.size()) {}

void Segment::clear() {
  for (const int value : touched_) flows_[value] = {};
  touched_.clear();
  members_.clear();
  depths_.clear();
  streams_in_ = streams_out_ = largest_skip_ = 0;
  inward_ = outward_ = {};
  level_ = slowest_level_ = 0;
  load_ = {};
}

Segment::Flow& Segment::touch(int value) {
  if (!std::exchange(flows_[value].touched, true)) touched_.push_back(value);
  return flows_[value];
}

bool Segment::streams_out(int value) const {
  const Flow& flow = flows_[value];
  return flow.written > 0 &&
         (problem_.demands.faces_host(value) || flow.read < problem_.values[value].reading_pieces);
}

void Segment::count_outputs(int value, int sign) {
  if (!streams_out(value)) return;
  streams_out_ += sign;
  outward_.add(sign * flows_[value].written_bytes, problem_.demands.faces_host(value));
}

// Gives the layer's start. A stream that it is the first to read starts just in time for it.
double Segment::open_streams(std::span<const Reading> readings) {
  double start = 0;
  for (const Reading& reading : readings) {
    if (reading.value >= 0 && flows_[reading.value].touched)
      start = std::max(start, flows_[reading.value].latest + reading.lead);
  }
  for (const Reading& reading : readings) {
    if (reading.value < 0) continue;
    const ValueUse& use = problem_.values[reading.value];
    Flow& flow = touch(reading.value);
    if (flow.streams_in || (flow.written > 0 && flow.written == use.writing_pieces)) continue;
    double opening = start - reading.lead;
    for (const Reading& other : readings) {
      if (other.value == reading.value) opening = std::min(opening, start - other.lead);
    }
    flow.earliest = flow.written > 0 ? std::min(flow.earliest, opening) : opening;
    flow.latest = flow.written > 0 ? std::max(flow.latest, opening) : opening;
    flow.streams_in = true;
    ++streams_in_;
    inward_.add(use.bytes, problem_.demands.faces_host(reading.value));
    time_stream(reading.value);
  }
  return start;
}

void Segment::enter_in_timetable(const Piece& piece) {
  const std::vector<Reading>& readings = problem_.readings[piece.layer];
  const LayerDemand& demand = problem_.demands[piece.layer];
  const double start = open_streams(readings);
  // A join runs a row behind the nodes that it joins, and it is the one that takes an addend.
  const double output_start = start + (piece.has_join ? 1 / static_cast<double>(demand.grid().rows) : 0);
  for (int buffer = 0; buffer < std::ssize(readings); ++buffer) {
    const Reading& reading = readings[buffer];
    if (reading.value < 0) {
      depths_.push_back(reading.rows);
      continue;
    }
    depths_.push_back(
        reading.depth((buffer == kData ? start : output_start) - flows_[reading.value].earliest));
    const int64_t skipped = depths_.back() - reading.depth(reading.lead);
    largest_skip_ = std::max(largest_skip_, skipped * piece.designs[0].teams[0].row_bytes[buffer]);
    count_outputs(reading.value, -1);
    ++flows_[reading.value].read;
    count_outputs(reading.value, 1);
  }

  const int value = demand.layer().outputs[0];
  count_outputs(value, -1);
  Flow& flow = touch(value);
  flow.earliest = flow.written > 0 ? std::min(flow.earliest, output_start) : output_start;
  flow.latest = std::max(flow.latest, output_start);
  ++flow.written;
  flow.written_bytes +=
      static_cast<double>(bytes_on_device(demand.output(), demand.grid().rows * piece.output.size()));
  count_outputs(value, 1);
}

Memory Segment::fit(const Member& member, const Design& design, size_t team) const {
  const std::vector<Reading>& readings = problem_.readings[member.piece->layer];
  buffers_.resize(readings.size());
  for (size_t at = 0; at < readings.size(); ++at)
    buffers_[at] = {design.teams[team].row_bytes[at] > 0 ? depths_[member.depths + at] : 0};
  if (team > 0)
    buffers_[kData].rows = std::min<int64_t>(2, problem_.demands[member.piece->layer].grid().rows);
  return problem_.cutter.fit(design.teams[team], readings, buffers_, longest_skip_);
}

void Segment::time_stream(int value) {
  Flow& flow = flows_[value];
  const ValueUse& use = problem_.values[value];
  const double cycles = stream_cycles(problem_.hardware(), use.bytes, use.rows);
  flow.first_row = std::max(flow.first_row, cycles / static_cast<double>(use.rows));
  flow.last_row = std::max(flow.last_row, cycles);
}

void Segment::account_for(const Member& member) {
  steps_.take();
  const Design& design = member.piece->design_at(level_);
  const LayerDemand& demand = problem_.demands[member.piece->layer];
  double cycles = design.cycles;
  for (size_t index = 0; index < design.teams.size(); ++index) {
    const Team& team = design.teams[index];
    const int64_t nodes = std::ssize(team.shares);
    const Memory memory = fit(member, design, index);
    load_.resources.add({team.controllers, nodes * team.subclusters, nodes * memory.banks});
    load_.weight_bytes += memory.spills_weights ? 0 : nodes * team.weight_bytes;
    if (!memory.spills_weights && !memory.spills_buffers) continue;
    const int64_t fetched = memory.spilled_bytes + (memory.spills_weights ? team.weight_bytes : 0);
    load_.spills_in += nodes;
    load_.spills_out += memory.spills_buffers ? nodes : 0;
    load_.spilled_in += static_cast<double>(nodes * fetched);
    load_.spilled_out += static_cast<double>(nodes * memory.spilled_bytes);
    cycles = std::max(cycles,
                      stream_cycles(problem_.hardware(), static_cast<double>(fetched), demand.grid().rows));
  }

  const double row = cycles / static_cast<double>(demand.grid().rows);
  double start = 0;
  double end = 0;
  for (const Reading& reading : problem_.readings[member.piece->layer]) {
    if (reading.value < 0) continue;
    const Flow& source = flows_[reading.value];
    const double waited = static_cast<double>(reading.first_need - 1) /
                          static_cast<double>(std::max<int64_t>(reading.rows - 1, 1));
    if (reading.first_need > 0)
      start = std::max(start, source.first_row + waited * (source.last_row - source.first_row));
    if (demand.is_barrier())
      load_.interval = std::max(load_.interval, source.last_row - source.first_row + cycles);
    end = std::max(end, source.last_row + static_cast<double>(reading.last_rows) * row);
  }
  Flow& result = flows_[demand.layer().outputs[0]];
  result.first_row = std::max(result.first_row, start + row);
  result.last_row = std::max({result.last_row, end, start + cycles});
  load_.interval = std::max(load_.interval, cycles);
  load_.latency = std::max(load_.latency, result.last_row);
}

void Segment::balance_at(int level) {
  level_ = level;
  load_ = {};
  for (const int value : touched_) {
    flows_[value].first_row = flows_[value].last_row = 0;
    if (flows_[value].streams_in) time_stream(value);
  }
  for (const Member& member : members_) account_for(member);
}

bool Segment::fits() const {
  const int64_t streams = has_one_layer() ? std::min<int64_t>(streams_in_, 1) : streams_in_;
  // A stream out is always left for a result.
  return load_.resources.fits(problem_.room) && streams + load_.spills_in <= problem_.hardware().streams_in &&
         load_.spills_out < problem_.hardware().streams_out;
}

bool Segment::can_be_drained() const {
  return streams_out_ + load_.spills_out <= problem_.hardware().streams_out;
}

bool Segment::add(int piece) {
  const Piece& added = problem_.pieces[piece];
  members_.push_back({&added, depths_.size()});
  enter_in_timetable(added);
  slowest_level_ = std::max(slowest_level_, added.designs.front().level);
  const int fastest = added.designs.back().level;
  if (fastest > level_) {
    balance_at(fastest);
  } else {
    account_for(members_.back());
  }

  // Gallops up to a level that fits, and then bisects down to the first.
  int too_fast = level_;
  for (int stride = 1; !fits(); stride *= 2) {
    too_fast = level_;
    if (!slow_down(stride)) return false;
  }
  int fitting = level_;
  while (fitting - too_fast > 1) {
    balance_at(std::midpoint(too_fast, fitting));
    (fits() ? fitting : too_fast) = level_;
  }
  if (level_ != fitting) balance_at(fitting);
  return true;
}

bool Segment::slow_down(int levels) {
  if (level_ >= slowest_level_) return false;
  balance_at(std::min(level_ + levels, slowest_level_));
  return true;
}

void Segment::slow_to_streams() {
  const int level = level_;
  const double interval = estimate().interval;
  balance_at(std::max(level, level_of(streaming_cycles()) - 1));
  if (!fits() || estimate().interval > interval) balance_at(level);
}

double Segment::streaming_cycles() const {
  const Hardware& device = problem_.hardware();
  double cycles =
      std::max(transfer_cycles(device, {inward_.bytes + load_.spilled_in, inward_.host_bytes}),
               transfer_cycles(device, {outward_.bytes + load_.spilled_out, outward_.host_bytes}));
  for (const int value : touched_) {
    const ValueUse& use = problem_.values[value];
    if (flows_[value].streams_in) cycles = std::max(cycles, stream_cycles(device, use.bytes, use.rows));
    if (streams_out(value))
      cycles = std::max(cycles, stream_cycles(device, flows_[value].written_bytes, use.rows));
  }
  return cycles;
}

ContextEstimate Segment::estimate() const {
  const Hardware& device = problem_.hardware();
  const double streaming = streaming_cycles();
  double latency = std::max(load_.latency, streaming);
  for (const int value : touched_) {
    const Flow& flow = flows_[value];
    if (streams_out(value))
      latency = std::max(
          latency, flow.first_row + stream_cycles(device, flow.written_bytes, problem_.values[value].rows));
  }
  return {load_cycles(device, static_cast<double>(load_.weight_bytes)), latency,
          std::max(load_.interval, streaming), load_.weight_bytes};
}

NpuContext Segment::context() const {
  const Hardware& device = problem_.hardware();
  NpuContext context;
  for (const Member& member : members_) {
    const LayerDemand& demand = problem_.demands[member.piece->layer];
    const Design& design = member.piece->design_at(level_);
    for (size_t index = 0; index < design.teams.size(); ++index) {
      const Team& team = design.teams[index];
      const bool spills_weights = fit(member, design, index).spills_weights;
      for (const Share& share : team.shares) {
        int64_t held = 0;
        for (int buffer = 0; buffer < demand.buffer_count(); ++buffer) {
          if (buffers_[buffer].rows > 0 && !buffers_[buffer].spilled)
            held +=
                buffers_[buffer].rows * demand.row_bytes(buffer, share, std::ssize(design.teams[0].shares));
        }
        const int64_t banks =
            weight_banks(device, demand.weight_bytes(share), team.subclusters, spills_weights) +
            buffer_banks(device, held);
        context.nodes.push_back({member.piece->layer,
                                 share,
                                 0,
                                 {demand.controllers(share), team.subclusters, banks},
                                 buffers_,
                                 spills_weights});
      }
    }
  }
  const bool interleaves = streams_in_ + load_.spills_in > device.streams_in;
  for (const int value : touched_) {
    if (streams_out(value)) context.outputs.push_back({{value}});
    if (!flows_[value].streams_in) continue;
    if (!interleaves || context.inputs.empty()) context.inputs.emplace_back();
    context.inputs.back().values.push_back(value);
  }
  return context;
}

}  // namespace headrace
