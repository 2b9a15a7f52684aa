// A Job is all the work of one evaluation: which buffer the result takes, what must be
// made compact or initialised first, and the copy itself. Every back end runs Jobs.
#pragma once

#include <vector>

#include "plan/place.h"
#include "plan/request.h"

namespace tcopy {

enum class Op {
  kAssign,
  kAdd,
  // Adds, but a source element counts only for the last region that holds it. This is
  // the transpose of kAssign, where the last region wins.
  kAddLast,
};

// An address: one of the job's buffers and a byte offset from its start. The offsets
// into a new result or a temporary count from that array's first element.
struct Memory {
  int buffer = 0;
  i64 offset_bytes = 0;
  bool operator==(const Memory&) const = default;
};

// Buffers are numbered: the result, then the inputs, then the temporaries.
inline constexpr int kResultBuffer = 0;
inline constexpr int kZeroBuffer = -1;  // reads as zeros, and is used with strides of 0

// An evaluated array.
struct Operand : Shaped {
  Dims strides;
  Memory memory;
};

struct TableRef {
  Memory memory;
  Type type;
  i64 region_stride;
  i64 column_stride;
};

struct Step {
  Copy copy;  // bound
  Memory src;
  Memory dst;
  Op op = Op::kAssign;
  bool reports = false;  // its faults go to the caller
  // The destination is regions end to end, and what one leaves out must become zero.
  bool zero_gaps = false;
  // A sum onto zeros, or as `zero_gaps` says. Where nothing overlaps, it may assign.
  bool onto_zeros = false;
  // Reads may meet writes. With `same_axes`, equal labels are one axis of one array.
  bool may_overlap = false;
  bool same_axes = false;
  i64 src_elements = 0;  // of the row-major source of a kAddLast
};

struct Job {
  std::vector<Step> steps;
  std::vector<TableRef> tables;
  std::vector<i64> temporary_bytes;
  bool reuses_target = false;  // the result is the target's buffer, with its strides
  i64 new_bytes = 0;           // of the result, otherwise
};

struct Task {
  const Request& request;
  const Copy& copy;  // not yet bound
  const Dims& levels;
  Op op;
  bool reports;
  const Operand& source;
  const Operand* target;  // null where the result starts as zeros
  std::span<const Operand> tables;
  const Shaped& result;
  int buffer_count;  // before the temporaries
  bool may_reuse;    // nothing else holds the target's buffer
  bool inplace;
  // The device cannot load elements from addresses that their size does not divide.
  bool needs_alignment;
};

// Throws only where `inplace` cannot be honoured.
Job schedule(const Task& task);

// The element offsets [low, high] that a side of a bound copy can touch.
struct Reach {
  i64 low;
  i64 high;
};
Reach reach_of(const Copy& copy, Axis Pair::* side);

// A step that copies all that `step` can read to a temporary at the same offsets, and
// points `step` at that. Returns the temporary's bytes in `bytes`.
Step snapshot_source(Step& step, int buffer, i64& bytes);

}  // namespace tcopy
