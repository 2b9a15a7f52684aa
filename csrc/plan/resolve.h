// From a Request to a Copy.
#pragma once

#include "plan/request.h"

namespace tcopy {

// Applies the defaults and pairs the axes, and gives the sizes of the vmap `levels`. A
// read gets no destination. Bounds are left to check_host_bounds().
Copy resolve(const Request& request, const Shapes& shapes, Dims& levels);

}  // namespace tcopy
