// A Pass is one kernel under the loops that it does not run itself.
#pragma once

#include <memory>
#include <vector>

#include "cpu/kernels.h"
#include "plan/nest.h"

namespace tcopy::cpu {

enum class Action { kMove, kStream, kConvert, kAdd };

class Pass {
 public:
  // `loops` are simplified. Only kConvert takes two types. `shuffles` says that there
  // is enough work to repay planning a shuffle.
  Pass(Loops loops, Action action, Type from, Type to, const Kernels& kernels,
       bool shuffles);

  // `counts` gives the extents of variable loops.
  void run(const Sites& sites, const i64* counts) const {
    Block block = block_;
    block.run *= run_.extent_for(counts);
    block.inner.count = inner_.extent_for(counts);
    block.outer.count = outer_.extent_for(counts);
    if (short_ && block.inner.count < block.run) {
      short_->run(sites, counts);
    } else if (rest_.empty()) {
      kernel_(block, sites);
    } else {
      run_nested(block, sites, counts);
    }
  }

  // Whether the pass is one contiguous run of variable length.
  bool is_ragged_run() const { return !run_.fixed() && inner_ == kOnce; }
  // For such a pass. `sites.lengths` counts in `unit` elements.
  void run_ragged(const Sites& sites, i64 unit) const {
    Block block = block_;
    block.run *= unit;
    kernel_(block, sites);
  }

 private:
  void choose_move(Loops& loops, const Kernels& kernels);
  void run_nested(const Block& block, const Sites& sites, const i64* counts) const;

  static constexpr Loop kOnce{1, 0, 0};

  Kernel kernel_;
  Block block_{};
  Loop run_ = kOnce;  // the strides of these loops are in bytes
  Loop inner_ = kOnce;
  Loop outer_ = kOnce;
  std::vector<Loop> rest_;
  std::vector<ShuffleOutput> outputs_;
  std::unique_ptr<Pass> short_;  // for less than a shuffle's group
};

}  // namespace tcopy::cpu
