// A Task is an operation on evaluated arrays, from which schedule.h makes a Job.
#pragma once

#include "plan/job.h"
#include "plan/plan.h"

namespace tcopy {

struct Operand : Shaped {
  Dims strides;
  Memory memory;
  bool has_odd_base = false;  // its element size does not divide its buffer's address
};

// The tests that need the values in the tables. Asking may wait for them. For each, the
// planner has a way that is right for any values, and a faster one if it passes.
class Survey {
 public:
  virtual Tables tables() = 0;
  // How many coordinates the regions hold on one side, unless two regions share one.
  virtual std::optional<i64> elements_if_apart(const Copy& copy, Axis Pair::* side) = 0;
  // Whether a region may read what any region writes. Equal labels on the two sides
  // must be one axis of one array.
  virtual bool reads_meet_writes(const Copy& copy) = 0;
};

struct Task {
  const Operation& operation;
  // The result is buffer 0, and these have the numbers below `buffer_count`.
  const Operand* source;  // null where the operation has a constant, or for `item`
  const Operand* target;  // null where it has a fill
  std::span<const Operand> tables;
  int buffer_count;
  bool may_reuse = false;  // nothing else holds the target's buffer
  // Null for a GPU, which is not stalled. A GPU also cannot slide a region, or load an
  // element from an address that its size does not divide.
  Survey* survey = nullptr;
  const Operand* fill = nullptr;       // where the operation fills from an array
  std::function<Operand(i64)> item{};  // where the source is a list of separate arrays
};

}  // namespace tcopy
