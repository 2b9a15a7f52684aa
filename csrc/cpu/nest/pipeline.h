// A Pipeline runs one nest, a tile at a time (see tiling.h). Each tile goes through up
// to three passes, joined by small buffers in the destination's order:
//
//   gather (transpose, shuffle, rows) -> convert -> finish (stream, add, scatter)
//
// A pass that has nothing to do is left out, so most copies take one. While a tile is
// moved, a later one is fetched.
#pragma once

#include <vector>

#include "cpu/nest/pass.h"
#include "cpu/nest/tiling.h"

namespace tcopy::cpu {

// What is done with each element, and how much of it there is in all.
struct Mode : ElementOp {
  double elements;         // over all regions
  bool untouched = false;  // the destination has no pages yet
  // Each tile is read in full before it is written, and tiles ascend in memory.
  bool buffered = false;
  bool may_stream = true;

  // For nests that share cache lines, which streaming stores would write back in parts.
  Mode in_pieces() const {
    Mode mode = *this;
    mode.may_stream = false;
    return mode;
  }
  double bytes() const { return elements * std::max(size_of(from), size_of(to)); }
};

class Pipeline {
 public:
  // `loops` are simplified. `counts` below gives the extents of their variable ones.
  Pipeline(const Loops& loops, const Mode& mode);

  const Loops& loops() const { return loops_; }

  // The whole nest at each base in turn, on this thread.
  void run(const Bases& bases, const i64* counts) const;
  // The same, where `bases.lengths` gives one variable's value at each base.
  void run_ragged(const Bases& bases, Dims counts, int variable) const;
  void run(const char* src, char* dst, const i64* counts, int threads) const;
  // The tiles in falling order, on this thread.
  void run_backwards(const char* src, char* dst) const;

  // A thread calls this before others read what it wrote.
  static void finish() { kernels().finish_streaming(); }

 private:
  Dims buffer_strides();
  void add_passes(bool gather, bool finish);
  void run_blocks(const char* src, char* dst, const i64* counts, i64 begin,
                  i64 end) const;
  void run_tile(Bases base, const i64* sizes) const;
  void run_together(const Bases& bases, const i64* sizes) const;

  Loops loops_;
  Mode mode_;
  Tiling tiling_;
  bool streams_ = false;
  int lead_ = 0;  // the tiles by which fetching runs ahead; 0 leaves that to the kernel
  bool gathers_ = false;
  i64 buffer_elements_ = 0;
  i64 buffer_bytes_ = 0;
  std::vector<Pass> passes_;
};

}  // namespace tcopy::cpu
