// Exact overlap tests for batches, on a bitmap over the axes that vary. The axes that
// do not vary are the same for all regions, so a paged pool costs one bit a slot.
#pragma once

#include "plan/place.h"

namespace tcopy::cpu {

// How many coordinates the regions hold on one side, unless two regions share one.
std::optional<i64> elements_if_apart(const Copy& copy, Tables tables,
                                     Axis Pair::* side);

// Whether a region may read what any region writes. Equal labels on the two sides must
// be one axis of one array.
bool reads_meet_writes(const Copy& copy, Tables tables);

}  // namespace tcopy::cpu
