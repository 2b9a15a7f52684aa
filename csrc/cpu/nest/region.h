// Moves one placed region of any kind: tiled, reshaped or plain.
#pragma once

#include <memory>
#include <vector>

#include "cpu/nest/pipeline.h"
#include "plan/lower.h"

namespace tcopy::cpu {

// A bound copy over memory. The sides do not overlap.
struct Work {
  const Copy& copy;
  Tables tables;
  const char* src;
  char* dst;
  Combine combine = kAssign;
  const char* gaps = nullptr;  // as Step::gaps
  bool untouched = false;      // see pages.h

  // The same, with a Placer's copy.
  Work of(const Copy& placed) const {
    return {placed, tables, src, dst, combine, gaps, untouched};
  }
  Mode mode(double elements) const {
    return {{copy.src.type, copy.dst.type, combine}, elements, untouched};
  }
};

// What a region is cut into where it has several nests: a block stays in cache.
i64 block_elements(const Mode& mode);

// For one thread. It keeps the pipelines of recent nests, since the pieces of a tiling
// and the regions of a batch repeat.
class RegionCopier {
 public:
  // The work's copy is a Placer's.
  RegionCopier(const Work& work, const Mode& mode) : work_(work), mode_(mode) {}

  void move(const Box& box, int threads);
  // Of a reshape, the elements of row-major rank [begin, end).
  void move_ranks(const Box& box, i64 begin, i64 end);

 private:
  void move_in_blocks(const Box& box, int threads);
  void move_through_buffer(const Box& box, int threads);
  void run(Nest nest, int threads);

  const Work& work_;
  Mode mode_;
  std::optional<bool> splintered_;  // of a reshape, judged by its first region
  std::vector<std::unique_ptr<Pipeline>> recent_;
  size_t latest_ = 0;
};

}  // namespace tcopy::cpu
