// Runs all regions of a copy whose sides do not overlap.
#pragma once

#include "cpu/nest/region.h"

namespace tcopy::cpu {

// Skips faulty regions, and returns the first. `is_apart` is as in Step.
std::optional<Fault> run_regions(const Work& work, bool is_apart = false);

}  // namespace tcopy::cpu
