// Places regions a strip at a time, with one vector loop for each table column.
//
// It handles the ordinary region, which fits whole and is ragged on one forward axis at
// most. It marks the others as irregular, for a Placer to look at.
#pragma once

#include <vector>

#include "cpu/kernels/isa.h"
#include "plan/place.h"

namespace tcopy::cpu {

inline constexpr i64 kStrip = 256;  // regions

// A table's or a counter's values for the regions of a strip.
void read_values(Tables tables, Value value, i64 first, i64 count, i64* values);

// Turns the origins so read into indices of an axis that folds.
void fold_values(Tables tables, const Axis& axis, i64 count, i64* origins);

class Scanner {
 public:
  // Offsets come out multiplied by `src_scale` and `dst_scale`. A region is ordinary at
  // any origin on a `ring` (see ring_of()), and has in `sizes` the index that it starts
  // at.
  Scanner(const Copy& copy, Tables tables, const Inline<int, kMaxPairs>& moving,
          i64 src_scale, i64 dst_scale, const Axis* ring = nullptr);

  // Fills the arrays below for up to kStrip regions. Returns whether any is irregular.
  bool scan(i64 first, i64 count);

  bool has_ordinary() const { return !all_irregular_; }
  // The pair whose sizes are in `sizes`, or -1.
  int ragged() const { return ragged_; }

  // The sum over the moving pairs of offset_of(start).
  alignas(kLineBytes) i64 src[kStrip];
  i64 dst[kStrip];
  i64 sizes[kStrip] = {};
  i64 irregular[kStrip];

 private:
  struct Entry {
    const Axis* axis;
    i64 granule;
    i64 scale;
    i64* offsets;
    Column column;
    bool folds;  // it is ordinary at any origin
  };

  // What constants and stacks add to the offset of region i: start + i * step.
  struct Ramp {
    i64 start = 0;
    i64 step = 0;
  };

  bool add_pair(const Pair& pair, i64 regions, i64 src_scale, i64 dst_scale);

  Tables tables_;
  const Axis* ring_;
  std::vector<Entry> entries_;
  Ramp src_ramp_;
  Ramp dst_ramp_;
  int ragged_ = -1;
  Value size_;
  u64 most_size_ = kMaxInt;
  bool all_irregular_ = false;
};

// A wrapping axis whose end most regions cross once, if nothing else bends or is
// ragged.
struct Ring {
  int pair = -1;
  const Axis* axis = nullptr;
};
Ring ring_of(const Copy& copy);

// The threads worth waking to look at every region once.
int scan_threads(const Copy& copy);

// The first region that breaks a rule.
std::optional<Fault> first_fault(const Copy& copy, Tables tables);

}  // namespace tcopy::cpu
