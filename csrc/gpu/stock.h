// Launches of the copy kernels that MLX ships in mlx.metallib.
#pragma once

#include "gpu/launch.h"
#include "plan/nest.h"

namespace tcopy::gpu {

// One simplified nest of an assignment. Its offsets count from the buffers' starts.
struct StockCopy {
  Nest nest;
  Type from;
  Type to;
  int src_buffer;
  int dst_buffer;
  bool large;  // some offset needs more than 31 bits
};

// Doubles the element size of a same-type copy, up to 8 bytes, while the rows allow it.
// `pitch` is a common divisor of all offsets that are added later, or 0. Returns the
// factor.
i64 widen(StockCopy& copy, i64 pitch);

// The cheapest kernel that fits, if any does.
std::optional<Launch> stock_launch(StockCopy copy);

// A same-type copy whose offsets and shape come from a record (see LocateParams). Sets
// `shape`. Only the two kernels of any rank read their shape from a buffer, so only
// they can be told to skip a region.
std::optional<Launch> dynamic_launch(StockCopy copy, int record_buffer,
                                     i64 record_words, std::vector<i32>& shape);

}  // namespace tcopy::gpu
