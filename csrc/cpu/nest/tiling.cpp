#include "cpu/nest/tiling.h"

#include <bit>
#include <numeric>

#include "cpu/kernels/isa.h"
#include "cpu/system/threads.h"

namespace tcopy::cpu {

namespace {

constexpr i64 kBlockTiles = 16;

// The size of near-equal pieces of about `wanted`: a multiple of `unit` where that is
// near.
i64 piece(i64 extent, i64 wanted, i64 unit) {
  if (extent <= wanted + wanted / 2) {
    return extent;
  }
  unit = std::min<i64>(unit, std::bit_floor(u64(wanted)));
  return ceil_div(ceil_div(extent, ceil_div(extent, wanted)), unit) * unit;
}

// Grows `sizes` along `order` until those loops together span `wanted` elements.
template <typename Order>
void span_run(Dims& sizes, const Loops& loops, const Order& order, i64 wanted,
              i64 line) {
  for (int i : order) {
    sizes[i] = std::max(sizes[i], piece(loops[i].extent, wanted, line));
    if (sizes[i] < loops[i].extent || sizes[i] * 3 >= wanted * 2) {
      break;
    }
    wanted = ceil_div(wanted, sizes[i]);
    line /= std::gcd(line, sizes[i]);
  }
}

// Grows `sizes` along `order`, in multiples of what they are, until they hold `budget`.
void fill(Dims& sizes, const Loops& loops, const Inline<int, 64>& order, i64 budget) {
  for (int i : order) {
    const i64 tiles = ceil_div(loops[i].extent, sizes[i]);
    const i64 room = std::max<i64>(budget / capped_product(sizes), 1);
    sizes[i] = std::min(loops[i].extent, sizes[i] * piece(tiles, room, 1));
    if (sizes[i] < loops[i].extent) {
      break;
    }
  }
}

Inline<int, 64> destination_order(const Loops& loops) {
  Inline<int, 64> order;
  for (int i = loops.size() - 1; i >= 0; --i) {
    order.push_back(i);
  }
  return order;
}

}  // namespace

Tiling::Tiling(const Loops& loops) {
  for (const Loop& loop : loops) {
    tile.push_back(loop.extent);
  }
  block = most = tile;
}

void Tiling::cut_in_order(const Loops& loops, int in, int out, i64 tile_bytes) {
  std::ranges::fill(tile, 1);
  source_order = destination_order(loops);
  span_run(tile, loops, source_order, std::max<i64>(tile_bytes / std::max(in, out), 1),
           kLineBytes / std::min(in, out));
  block = tile;
  absorb_remainders(loops);
}

void Tiling::cut_across(const Loops& loops, int in, int out) {
  std::ranges::fill(tile, 1);
  source_order = destination_order(loops);
  std::ranges::sort(source_order, {}, [&](int i) {
    return loops[i].src_stride == 0 ? kMaxInt : std::abs(loops[i].src_stride);
  });
  const i64 budget = thresholds.tile_bytes / std::max(in, out);
  const i64 line = kLineBytes / std::min(in, out);
  const bool shares_run = source_order[0] == loops.size() - 1;
  span_run(tile, loops, source_order, kLineBytes / in, line);
  span_run(tile, loops, destination_order(loops),
           (shares_run ? 16 : 4) * kLineBytes / out, line);
  fill(tile, loops, source_order, budget);
  block = tile;
  fill(block, loops, source_order, budget * kBlockTiles);
  absorb_remainders(loops);
}

void Tiling::absorb_remainders(const Loops& loops) {
  for (int i = 0; i < loops.size(); ++i) {
    const i64 remainder = loops[i].fixed() ? loops[i].extent % tile[i] : 0;
    most[i] = tile[i] + (remainder <= tile[i] / 2 ? remainder : 0);
  }
}

i64 Tiling::block_count(const Loops& loops, const i64* counts) const {
  i64 count = 1;
  for (int i = 0; i < loops.size(); ++i) {
    count *= blocks_along(i, loops[i].extent_for(counts));
  }
  return count;
}

TileCursor::TileCursor(const Loops& loops, const Tiling& tiling, const i64* counts,
                       i64 first) {
  for (int i = loops.size() - 1; i >= 0; --i) {
    const Loop& loop = loops[i];
    const i64 extent = loop.extent_for(counts), blocks = tiling.blocks_along(i, extent);
    levels_[i] = {extent,
                  tiling.tile[i],
                  tiling.most[i] - tiling.tile[i],
                  tiling.block[i],
                  loop.src_stride,
                  loop.dst_stride,
                  0,
                  0,
                  0};
    enter(i, first % blocks * tiling.block[i]);
    first /= blocks;
    if (blocks > 1) {
      outer_.push_back(i);
    }
  }
  for (int i : tiling.source_order) {
    if (tiling.tile[i] < tiling.block[i]) {
      inner_.push_back(i);
    }
  }
}

}  // namespace tcopy::cpu
