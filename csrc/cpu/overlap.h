// Copies in which the order of reads and writes matters. Each skips faulty regions, and
// returns the first.
#pragma once

#include "cpu/mover.h"
#include "plan/job.h"

namespace tcopy::cpu {

// A copy within one buffer, whose reads must see the old values.
std::optional<Fault> run_overlapping(const Step& step, const Work& work);

// An Op::kAddLast whose source regions overlap.
std::optional<Fault> run_last_only(const Step& step, const Work& work);

}  // namespace tcopy::cpu
