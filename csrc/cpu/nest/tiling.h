// Cuts a nest into tiles, and walks them in an order that memory likes.
//
// A tile fits the first-level cache, and spans the innermost loops of both sides. A
// block is a row of tiles along the source: about a page of each source row, and few
// enough destination rows for the TLB. Blocks go in the destination's order, and the
// tiles of a block in the source's. So reads are sequential, which matters most, and
// writes are scattered in runs of a few whole lines.
#pragma once

#include "plan/nest.h"

namespace tcopy::cpu {

struct Tiling {
  Dims tile;   // extents, for each loop
  Dims block;  // multiples of them
  Dims most;   // a loop's last tile also takes a remainder too short to stand alone
  Inline<int, 64> source_order;  // loops, innermost first

  // One tile for the whole nest.
  explicit Tiling(const Loops& loops);

  // For a nest whose two sides have the same order.
  void cut_in_order(const Loops& loops, int in, int out, i64 tile_bytes);
  // For one whose sides differ. `in` and `out` are the element sizes.
  void cut_across(const Loops& loops, int in, int out);

  i64 blocks_along(int loop, i64 extent) const {
    return ceil_div(extent - (most[loop] - tile[loop]), block[loop]);
  }
  i64 block_count(const Loops& loops, const i64* counts) const;

 private:
  void absorb_remainders(const Loops& loops);
};

class TileCursor {
 public:
  // Starts at block `first`. Past the last block it starts again.
  TileCursor(const Loops& loops, const Tiling& tiling, const i64* counts, i64 first);

  // Returns whether the tile that it moves to begins a block.
  bool advance() {
    for (int i : inner_) {
      Level& level = levels_[i];
      if (level.at + sizes[i] < level.block_end) {
        move(i, level.at + level.tile);
        return false;
      }
      move(i, level.block_start);
    }
    for (int i : outer_) {
      const i64 next = levels_[i].block_end;
      enter(i, next < levels_[i].extent ? next : 0);
      if (next < levels_[i].extent) {
        break;
      }
    }
    return true;
  }

  i64 src = 0;  // offsets in elements
  i64 dst = 0;
  i64 sizes[64];

 private:
  struct Level {
    i64 extent, tile, slack, block, src_stride, dst_stride;
    i64 at, block_start, block_end;
  };

  void move(int i, i64 to) {
    Level& level = levels_[i];
    src += (to - level.at) * level.src_stride;
    dst += (to - level.at) * level.dst_stride;
    level.at = to;
    const i64 left = level.block_end - to;
    sizes[i] = left <= level.tile + level.slack ? left : level.tile;
  }
  void enter(int i, i64 start) {
    Level& level = levels_[i];
    level.block_start = start;
    level.block_end = start + level.block + level.slack >= level.extent
                          ? level.extent
                          : start + level.block;
    move(i, start);
  }

  Level levels_[64];
  Inline<int, 64> inner_;  // the loops that a block cuts into tiles, fastest first
  Inline<int, 64> outer_;  // the loops that are cut into blocks
};

}  // namespace tcopy::cpu
