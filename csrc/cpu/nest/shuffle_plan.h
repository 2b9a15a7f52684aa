// Plans byte shuffles for layouts whose contiguous runs are shorter than a vector:
// channel interleaves, 3 bytes into 4, subsampling, reversal and small broadcasts.
//
// A group is some steps of one long loop, with all of a few short loops. Its bytes are
// listed, its destination is covered with vectors, and each of those is picked from the
// few source vectors that hold its bytes. No vector reaches outside the group's span.
#pragma once

#include <optional>
#include <vector>

#include "cpu/kernels/isa.h"
#include "plan/nest.h"

namespace tcopy::cpu {

struct ShufflePlan {
  Kernel kernel;
  Loop along;  // the long loop
  Loops rest;  // the loops outside the group
  i64 group;   // steps of `along` in a group
  std::vector<ShuffleOutput> outputs;
};

// `loops` has byte strides and moves runs of `run_bytes`. Returns nothing where moving
// each run by itself would be as fast.
std::optional<ShufflePlan> plan_shuffle(const Loops& loops, i64 run_bytes,
                                        const Kernels& kernels);

}  // namespace tcopy::cpu
