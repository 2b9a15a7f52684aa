// The gradients of large items of a list, as views of the cotangent.
#pragma once

#include "ops/primitive.h"

namespace tcopy {

// None unless the host can see that each item went whole to a box of its own.
std::vector<mx::array> item_slices(const Operation& operation,
                                   std::span<const mx::array> tables,
                                   const mx::array& cotangent, mx::Stream stream);

}  // namespace tcopy
