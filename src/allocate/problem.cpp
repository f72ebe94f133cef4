#include "allocate/problem.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace headrace {

MappingProblem::MappingProblem(const Demands& demands, const Resources& room, Pins pins,
                               SearchProgress& progress)
    : demands(demands),
      room(room),
      pins(std::move(pins)),
      progress(progress),
      cutter(hardware(), room),
      values(function().values.size()) {
  // Listing a piece's designs takes about as long as this many steps.
  constexpr int64_t kStepsPerPiece = 1000;
  for (int index = 0; index < std::ssize(function().layers); ++index) {
    const Layer& layer = function().layers[index];
    for (const int value : layer.outputs) values[value].maker = index;
    Span& own = pieces_of.emplace_back(Span{std::ssize(pieces), 0});
    readings.emplace_back();
    if (layer.device != Device::npu) continue;

    readings.back() = Cutter::readings_of(demands[index]);
    std::ranges::move(cutter.cut(demands[index], index, readings.back()), std::back_inserter(pieces));
    own.count = std::ssize(pieces) - own.first;
    progress.add_work(own.count * kStepsPerPiece);
    values[layer.outputs[0]].writing_pieces = own.count;
    for (const Reading& reading : readings.back()) {
      if (reading.value >= 0) values[reading.value].reading_pieces += own.count;
    }
    for (const std::vector<int>* touched : {&layer.inputs, &layer.outputs}) {
      for (const int value : *touched) {
        const Type& type = function().type(value);
        values[value].bytes = static_cast<double>(bytes_on_device(type, type.shape.elements()));
        values[value].rows = grid_of(type.shape).rows;
      }
    }
  }
}

}  // namespace headrace
