// Moves small regions that bend. A fold cuts a region into pieces, each of which is the
// batch's shared nest with other strides on the pairs that bend. Few sets of strides
// occur, such as forwards and mirrored on each axis, and each gets one pipeline.
#pragma once

#include <unordered_map>

#include "cpu/nest/region.h"

namespace tcopy::cpu {

class Pieces {
 public:
  // For a copy that has a shared nest.
  static bool suits(const Copy& copy);
  // `placed` is a Placer's copy of the work's.
  Pieces(const Work& work, const Copy& placed, const Mode& mode, const Motion& motion);

  // Declines a region that is large or has many laps, which a RegionCopier does better.
  bool move(const Box& box);
  // Pieces that differ only in one length wait in a queue, until this is called.
  void flush();

 private:
  static constexpr int kMostBent = 4;
  static constexpr i64 kQueue = 64;

  // The source's and the destination's, for each pair that bends.
  using Strides = std::array<i64, 2 * kMostBent>;
  struct Hash {
    size_t operator()(const Strides& strides) const;
  };
  struct Variant {
    Strides strides;
    i64 src_offset;
    i64 dst_offset;
    Pipeline pipeline;
  };

  void cut(const Box& box, int depth, i64 src, i64 dst);
  void emit(const Box& box, i64 src, i64 dst);
  const Variant& variant_for(const Box& box);

  const Work& work_;
  const Copy& placed_;
  const Mode mode_;
  const Motion& motion_;
  const i64 src_size_, dst_size_;
  Inline<int, kMostBent> bent_;
  Inline<int, kMaxPairs> straight_;  // the other pairs that move
  std::optional<Nest> loops_;        // not yet simplified
  std::unordered_map<Strides, std::unique_ptr<Variant>, Hash> variants_;
  const Variant* latest_ = nullptr;
  Strides strides_{};
  Dims counts_;
  i64 queued_ = 0;
  i64 src_offsets_[kQueue], dst_offsets_[kQueue], lengths_[kQueue];
};

}  // namespace tcopy::cpu
