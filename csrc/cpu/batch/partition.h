// Shares a batch among threads by destination. Each part owns a range of one
// destination axis and runs all regions in order, cut to that range. So the last region
// wins, and sums are those of one thread, however the regions overlap.
#pragma once

#include <optional>
#include <vector>

#include "plan/place.h"

namespace tcopy::cpu {

// How much a batch moves.
struct Workload {
  double elements = 0;
  std::vector<double> running;  // for ragged batches, the total after each 256 regions
};

Workload weigh_batch(const Copy& copy, Tables tables);

struct Partition {
  int pair;
  std::vector<i64> cuts;  // part i owns destination indices [cuts[i], cuts[i + 1])
};

// Cuts at quantiles of a sample of the elements, on the outermost axis that balances.
// Returns nothing where no axis does.
std::optional<Partition> partition(const Copy& copy, Tables tables,
                                   const Workload& workload, int parts);

}  // namespace tcopy::cpu
