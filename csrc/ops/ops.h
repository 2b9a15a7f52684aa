// The operations: a checked Request and its arrays in, a lazy array out.
#pragma once

#include <mlx/array.h>
#include <mlx/stream.h>

#include <functional>
#include <optional>

#include "plan/request.h"

namespace tcopy {

namespace mx = mlx::core;

struct Call {
  Request request;
  std::vector<mx::array> tables;
};

// Gets the source regions, and whether they are padded or cut to another shape.
using Transform = std::function<mx::array(const mx::array&, bool resized)>;

mx::array copy_regions(Call call, mx::array dst, mx::array src,
                       const Transform& transform, bool accumulate, bool inplace,
                       mx::Stream stream);

mx::array read_regions(Call call, mx::array src, std::optional<mx::Dtype> dtype,
                       mx::Stream stream);

}  // namespace tcopy
