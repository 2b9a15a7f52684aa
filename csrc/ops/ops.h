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
  std::vector<mx::array> items{};  // where src is a list
};

// Gets the source regions, and whether they are padded or cut to another shape.
using Transform = std::function<mx::array(const mx::array&, bool resized)>;

mx::array copy_regions(Call call, mx::array dst, std::optional<mx::array> src,
                       const Transform& transform, bool inplace, mx::Stream stream);

// Without a `fill`, what is left out is zero.
mx::array read_regions(Call call, std::optional<mx::array> src,
                       std::optional<mx::Dtype> dtype,
                       const std::optional<mx::array>& fill, mx::Stream stream);

}  // namespace tcopy
