// From a NumPy-style index to a Request.
#pragma once

#include "python/values.h"

namespace tcopy {

// What tc.span returns.
struct SpanObject {
  nb::object start, size, step, pad_to;
};

// Fills in the indexed side's axes, the tables and the result's axes.
void parse_index(Call& call, SideRequest& side, int rank, nb::handle index,
                 nb::handle bounds);

}  // namespace tcopy
