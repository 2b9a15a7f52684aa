// From the Python spellings of origins, shapes and steps to a Request. This is C++
// because a decode step makes hundreds of calls that each move a few hundred bytes.
#pragma once

#include "python/values.h"

namespace tcopy {

struct RegionArguments {
  nb::handle origin;
  nb::handle shape;
  nb::handle step;
  nb::handle bounds;
  const char* bounds_prefix = "";  // where the side has its own
};

// Fills in the axes of both sides, the tables and `stack`. The request's function,
// views and other flags are already set. `dst_rank` is unused in a read.
void parse_regions(Call& call, const RegionArguments& dst, int dst_rank,
                   const RegionArguments& src, int src_rank);

}  // namespace tcopy
