// A Pipeline runs one nest, a cache-sized tile at a time.
//
// A tile spans the innermost loops of both sides, so memory is read and written in long
// runs whatever the permutation. Each tile goes through up to three passes, joined by
// small buffers in the destination's order:
//
//   gather (transpose, shuffle, rows) -> convert -> finish (stream, add, scatter)
//
// A pass that has nothing to do is left out, so most copies take one.
#pragma once

#include <vector>

#include "cpu/pass.h"

namespace tcopy::cpu {

// What is done with each element, and how much of it there is in all.
struct Mode {
  Type from;
  Type to;
  bool add;
  double elements;  // over all regions
  // Each tile is read in full before it is written, and tiles ascend in memory.
  bool buffered = false;

  double bytes() const { return elements * std::max(size_of(from), size_of(to)); }
};

class Pipeline {
 public:
  // `loops` are simplified. `counts` below gives the extents of their variable ones.
  Pipeline(const Loops& loops, const Mode& mode);

  const Loops& loops() const { return loops_; }

  // The whole nest at each site in turn, on this thread.
  void run(const Sites& sites, const i64* counts) const;
  void run(const char* src, char* dst, const i64* counts, int threads) const;
  // The tiles in falling order, on this thread.
  void run_backwards(const char* src, char* dst) const;

  // A thread calls this before others read what it wrote.
  static void finish() { kernels().finish_streaming(); }

 private:
  struct Grid {
    Dims extents;
    Dims tiles;
    i64 shift = 0;  // the first tile of the innermost loop is shorter by this much
    i64 count = 1;
  };

  void choose_tile(bool crosses);
  void add_passes(bool gather, bool finish, Action last);
  Grid grid_for(const char* dst, const i64* counts) const;
  void run_tiles(const char* src, char* dst, const Grid& grid, i64 begin,
                 i64 end) const;
  void run_tile(const char* src, char* dst, const i64* sizes) const;

  Loops loops_;
  Mode mode_;
  Dims tile_;
  bool streams_ = false;
  i64 buffer_bytes_ = 0;
  std::vector<Pass> passes_;
};

}  // namespace tcopy::cpu
