// Places regions a block at a time, with one vector loop for each table column.
//
// It handles the ordinary region, which has host sizes and fits whole, and marks the
// others as odd for a Placer to look at.
#pragma once

#include <vector>

#include "cpu/kernels.h"
#include "plan/place.h"

namespace tcopy::cpu {

class Scanner {
 public:
  static constexpr i64 kBlock = 256;

  // Offsets come out multiplied by `src_scale` and `dst_scale`.
  Scanner(const Copy& copy, Tables tables, const Inline<int, kMaxPairs>& moving,
          i64 src_scale, i64 dst_scale);

  // Fills the arrays below for up to kBlock regions. Returns whether any is odd.
  bool scan(i64 first, i64 count);

  // The values of one origin, which must not be kConstant.
  void read(const Axis& axis, i64 first, i64 count, i64* origins);

  // The sum over the moving pairs of offset_of(start).
  i64 src[kBlock];
  i64 dst[kBlock];
  i64 odd[kBlock];

 private:
  struct Entry {
    const Axis* axis;
    i64 granule;
    i64 least;
    u64 range;
    i64 scale;
    i64* offsets;
  };

  bool apply(const Axis& axis, Column column, i64 first, i64 count, i64* offsets,
             i64* flags);

  Tables tables_;
  std::vector<Entry> entries_;
  i64 src_base_ = 0;
  i64 dst_base_ = 0;
  bool all_odd_ = false;
};

// The first region that breaks a rule.
std::optional<Fault> first_fault(const Copy& copy, Tables tables);

}  // namespace tcopy::cpu
