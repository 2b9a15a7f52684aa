// Copies within one buffer, whose reads must see the values from before the copy.
#pragma once

#include "plan/task.h"

namespace tcopy {

// The element offsets [low, high] that a side of a bound copy can touch.
struct Reach {
  i64 low;
  i64 high;
};
Reach reach_of(const Copy& copy, Axis Pair::* side);

// Makes `step` safe to run, and adds to the job what must come before it. With
// `same_axes`, equal labels on the two sides are one axis of one array.
void separate_sides(Step& step, bool same_axes, Survey* survey, Job& job);

}  // namespace tcopy
