#include "runtime/steps/finisher.h"

namespace headrace {

Finisher::Finisher(const Epilogue& epilogue, const Setup& setup)
    : kernels_(&setup.kernels), epilogue_(&epilogue), out_(setup.kernels, setup.output()) {
  if (setup.input_count() > kAddend) addend_.emplace(setup.kernels, setup.input(kAddend));
  Transfer job;
  const bool clips = epilogue.after_add.is(Math::clip);
  if (clips) {
    job.lowest = epilogue.after_add.terms[0].alpha;
    job.highest = epilogue.after_add.terms[0].beta;
  }
  const bool adds_plainly =
      !addend_ || (addend_->format() == out_.format() && (clips || epilogue.after_add.empty()));
  if (adds_plainly && try_fuse(epilogue.activation, job)) fused_ = job;
}

void Finisher::finish(const Frame& frame, const Source& sums, int64_t row, int64_t rows, int64_t channel,
                      int64_t channels, float* spare) const {
  const auto corner = [&](const View& view, const Codec& codec) {
    return view.row(row) + channel * codec.element_bytes();
  };
  const View& out = frame.output(0);
  const Sink sink = out_.sink(corner(out, out_), out.pitch, channel);
  Source addend;
  if (addend_)
    addend = addend_->source(corner(frame.input(kAddend), *addend_), frame.input(kAddend).pitch, channel);
  if (fused_) {
    Transfer job = *fused_;
    job.rows = rows;
    job.channels = channels;
    job.in = sums;
    job.out = sink;
    job.addend = addend;
    return kernels_->transfer(job);
  }

  // The same operations in the same order, a pass for each.
  const int64_t count = rows * channels;
  float* values = spare;
  spare += count;
  kernels_->transfer({rows, channels, sums, float_sink(values, channels)});
  activate(*kernels_, epilogue_->activation, values, count, spare);
  if (addend_) {
    kernels_->transfer({rows, channels, addend, float_sink(spare, channels)});
    kernels_->apply(Math::add, values, spare, values, count, 0, 0);
    activate(*kernels_, epilogue_->after_add, values, count, spare);
  }
  kernels_->transfer({rows, channels, float_source(values, channels), sink});
}

}  // namespace headrace
