// Loop nests: the one thing that a back end runs.
#pragma once

#include "plan/basics.h"

namespace tcopy {

// What is done with each element.
struct ElementOp {
  Type from = kUint8;
  Type to = kUint8;
  Combine combine = kAssign;
};

struct Loop {
  i64 extent;
  i64 src_stride;  // in elements
  i64 dst_stride;
  // A variable loop runs counts[variable] * unit times, and `extent` is its bound.
  int variable = -1;
  i64 unit = 1;
  i64 scale_stride = 0;  // of a third operand, which rides along

  bool fixed() const { return variable < 0; }
  i64 extent_for(const i64* counts) const {
    return fixed() ? extent : counts[variable] * unit;
  }
  bool operator==(const Loop&) const = default;
};

// Every loop runs at least twice, so 64 hold any copy.
using Loops = Inline<Loop, 64>;

// for each index: dst[dst_offset + index . dst_strides] = src[src_offset + ...]
struct Nest {
  i64 src_offset = 0;
  i64 dst_offset = 0;
  Loops loops{};  // outermost first
  i64 scale_offset = 0;

  i64 element_count() const;
};

// Drops loops that run once, turns fixed loops to walk the destination forwards,
// sorts by falling destination stride and fuses what is contiguous for all operands.
// Law: the set of (source, destination, scale) offsets is unchanged, for all counts.
void simplify(Nest& nest);

// Whether each loop of a simplified nest steps past all that its inner loops reach,
// so that it visits destination addresses in rising order.
bool ascends(const Loops& loops);

}  // namespace tcopy
