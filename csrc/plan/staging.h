// Chooses how the source regions are laid out for `transform`.
//
// The function should see each region as it was asked for, so that an array which it
// holds lines up with it. Where that would take far more memory than the regions keep,
// two things save room: a *window* leaves out what clipping drops on an axis, and a
// *shared* stage holds each source element once, whichever regions take it. Either can
// move an element from its position in the region, and the choice says on which axes.
#pragma once

#include "plan/place.h"
#include "plan/stage.h"

namespace tcopy {

struct StagingChoice {
  Staging staging;
  i64 elements = 0;
  // Bit i is for source axis i.
  u64 moved = 0;    // an element may not be at its position in the region
  u64 resized = 0;  // the length may not be the region's
};

// Whether a stage may have places that no region keeps.
bool drops(const Copy& copy);

// `tables` has data for those whose values are known and can no longer change. Where
// the trace `is_shapeless`, the choice also holds for other shapes.
StagingChoice choose_staging(const Request& request, const Copy& copy, Tables tables,
                             bool is_shapeless);

}  // namespace tcopy
