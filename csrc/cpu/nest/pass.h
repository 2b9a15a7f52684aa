// A Pass is one kernel under the loops that it does not run itself.
#pragma once

#include <memory>
#include <vector>

#include "cpu/kernels/isa.h"
#include "plan/nest.h"

namespace tcopy::cpu {

class Pass {
 public:
  // `loops` are simplified. `op` converts or combines, but not both. `shuffles` says
  // that there is enough work to repay planning a shuffle.
  Pass(Loops loops, ElementOp op, bool streams, bool shuffles);

  const char* kernel_name() const;

  // `counts` gives the extents of variable loops.
  void run(const Bases& bases, const i64* counts) const {
    Loop2d inner_loops = inner_loops_;
    inner_loops.run *= run_.extent_for(counts);
    inner_loops.inner.count = inner_.extent_for(counts);
    inner_loops.outer.count = outer_.extent_for(counts);
    if (short_ && inner_loops.inner.count < inner_loops.run) {
      short_->run(bases, counts);
    } else if (rest_.empty()) {
      kernel_(inner_loops, bases);
    } else {
      run_nested(inner_loops, bases, counts);
    }
  }

  // Whether the pass is one contiguous run of variable length.
  bool is_ragged_run() const { return !run_.fixed() && inner_ == kOnce; }
  // For such a pass. `bases.lengths` counts in `unit` elements.
  void run_ragged(const Bases& bases, i64 unit) const {
    Loop2d inner_loops = inner_loops_;
    inner_loops.run *= unit;
    kernel_(inner_loops, bases);
  }

 private:
  void choose_move(Loops& loops, const Kernels& kernels);
  void run_nested(const Loop2d& inner_loops, const Bases& bases,
                  const i64* counts) const;

  static constexpr Loop kOnce{1, 0, 0};

  Kernel kernel_;
  Loop2d inner_loops_{};
  Loop run_ = kOnce;  // the strides of these loops are in bytes
  Loop inner_ = kOnce;
  Loop outer_ = kOnce;
  std::vector<Loop> rest_;
  std::vector<ShuffleOutput> outputs_;
  std::unique_ptr<Pass> short_;  // for less than a shuffle's group
};

}  // namespace tcopy::cpu
