// The gradient of a list is one array, with the items end to end. A primitive with an
// output for each would take quadratic time, since MLX gives each a list of the others.
#pragma once

#include <mlx/array.h>
#include <mlx/stream.h>

#include <span>

namespace tcopy {

namespace mx = mlx::core;

// Views of `packed` in the shapes of the items. It is a new row-major array, whose axes
// but the last are vmap levels.
std::vector<mx::array> unpack(const mx::array& packed, std::span<const mx::array> items,
                              mx::Stream stream);

}  // namespace tcopy
