// `transform`: the source regions are read into a stage, the user's function maps that,
// and its result is copied on.
#pragma once

#include "ops/ops.h"
#include "ops/primitive.h"

namespace tcopy {

// Makes the transformed stage the source of `operands`, and returns the operation that
// copies it. `direct` is the operation without the function.
Operation stage_transform(const Operation& direct, Operands& operands,
                          const Transform& transform, mx::Stream stream);

}  // namespace tcopy
