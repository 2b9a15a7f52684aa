// Fills what the regions of a batch leave out, where they would otherwise tile it.
#pragma once

#include "cpu/batch/mover.h"

namespace tcopy::cpu {

// For one thread.
class Gaps {
 public:
  explicit Gaps(const Work& work);

  // All of a region's place, or all but the box that it keeps. It may fill that too.
  void fill(i64 region, const Box* kept, int threads);

 private:
  const Copy blank_;  // all regions whole, from one element
  const Work work_;
  Placer placer_;
  const Motion motion_;
  const BatchPlan plan_;
};

}  // namespace tcopy::cpu
