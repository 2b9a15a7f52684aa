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
  bool zero_gaps = false;
  bool untouched = false;  // see pages.h

  Mode mode(double elements) const {
    return {{copy.src.type, copy.dst.type, combine}, elements, untouched};
  }
};

// For one thread. It keeps the pipelines of recent nests, since the pieces of a tiling
// and the regions of a batch repeat.
class RegionCopier {
 public:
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
