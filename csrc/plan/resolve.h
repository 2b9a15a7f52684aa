// From a Request to a Copy. Bounds are left to check_host_bounds().
#pragma once

#include "plan/items.h"

namespace tcopy {

struct Resolved {
  Copy copy{};
  Dims levels{};      // the sizes of the vmap levels
  ItemTable items{};  // of a list
  Dims result{};      // the shape that an index reads
};

// Applies the defaults and pairs the axes. A read gets no destination.
Resolved resolve_regions(const Request& request, const Shapes& shapes);

// Pairs the axes of an index with those of its result, which in a read is the stage.
Resolved resolve_index(const Request& request, const Shapes& shapes);

// Turns an index's Python integers and slices into origins and sizes.
void settle_slices(Request& request, const Shapes& shapes);

}  // namespace tcopy
