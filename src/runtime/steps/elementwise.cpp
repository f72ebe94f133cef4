// Element-wise arithmetic on real values.
#include "runtime/codec.h"

namespace headrace {
namespace {

// Small enough that a block's operands and intermediate results stay in the first-level cache.
constexpr int64_t kRealBlock = 2048;

int64_t real_scratch_bytes(const Activation& activation) { return (2 + activation.size()) * kRealBlock * 4; }

Walk::Columns columns_for(std::initializer_list<const Codec*> codecs) {
  const bool uniform = std::ranges::all_of(codecs, &Codec::uniform);
  return uniform ? Walk::Columns::merged : Walk::Columns::channels;
}

bool has_plain_rows(const Tile& tile, const Codec& codec) { return tile.stride == codec.element_bytes(); }

}  // namespace

template <>
Step make_step(const Unary& op, const Setup& setup) {
  return [&op, &kernels = setup.kernels, in = Codec(setup.kernels, setup.input(0)),
          out = Codec(setup.kernels, setup.output())](Frame& frame) {
    const Walk walk(frame.output(0).shape, {Strided::of(frame.input(0)), Strided::of(frame.output(0))},
                    columns_for({&in, &out}));
    walk.for_each_block(
        frame.workers(), kRealBlock, real_scratch_bytes(op.activation),
        [&](const Block& block, std::byte* scratch) {
          const Tile& from = block.tiles[0];
          const Tile& to = block.tiles[1];
          Transfer job = {block.rows, block.columns, in.source(from.data, from.pitch, block.first_column),
                          out.sink(to.data, to.pitch, block.first_column)};
          if (has_plain_rows(from, in) && has_plain_rows(to, out) && try_fuse(op.activation, job)) {
            return transfer_dense(kernels, job);
          }
          auto* values = reinterpret_cast<float*>(scratch);
          in.read_into(block, 0, values);
          activate(kernels, op.activation, values, block.size(), values + kRealBlock);
          out.write(values, block, 1);
        });
  };
}

template <>
Step make_step(const Binary& op, const Setup& setup) {
  return
      [&op, &kernels = setup.kernels, a = Codec(setup.kernels, setup.input(0)),
       b = Codec(setup.kernels, setup.input(1)), out = Codec(setup.kernels, setup.output())](Frame& frame) {
        const View& result = frame.output(0);
        const int rank = result.shape.rank();
        const Walk walk(result.shape,
                        {Strided::broadcast(frame.input(0), rank), Strided::broadcast(frame.input(1), rank),
                         Strided::of(result)},
                        columns_for({&a, &b, &out}));
        walk.for_each_block(frame.workers(), kRealBlock, real_scratch_bytes(op.activation),
                            [&](const Block& block, std::byte* scratch) {
                              auto* values = reinterpret_cast<float*>(scratch);
                              float* spare = values + kRealBlock;
                              kernels.apply(op.function, a.read(block, 0, values), b.read(block, 1, spare),
                                            values, block.size(), 0, 0);
                              activate(kernels, op.activation, values, block.size(), spare);
                              out.write(values, block, 2);
                            });
      };
}

}  // namespace headrace
