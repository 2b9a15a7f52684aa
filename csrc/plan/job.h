// A Job is all the work of one evaluation: which buffer the result takes, what must be
// made compact or initialised first, and the copy itself. Every back end runs Jobs.
#pragma once

#include <memory>
#include <vector>

#include "plan/place.h"
#include "plan/plan.h"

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

// Its `data` is set only where the job itself holds the values.
struct TableRef : Table {
  Memory memory{};
};

// An array of origins or sizes as a table, without its data.
Table table_of(const Shaped& array, const Dims& strides, TableRequest form,
               const Dims& levels, i64 batch);

struct Step {
  Copy copy;  // bound
  Memory src;
  Memory dst;
  Op op = Op::kAssign;
  bool reports = false;  // its faults go to the caller
  // The destination is regions end to end, and what one leaves out must become zero.
  bool zero_gaps = false;
  // One region moves within its array, and is taken in the order that reads first.
  bool slides = false;
};

// How the result begins.
enum class Start {
  kKept,     // as the target's buffer, with its strides
  kZeros,    // as new memory that holds zeros
  kCovered,  // as new memory, all of which the steps write
};

struct Job {
  Start start = Start::kCovered;
  i64 new_bytes = 0;  // of a new result
  std::vector<Step> steps{};
  std::vector<TableRef> tables{};
  std::vector<i64> temporary_bytes{};
  std::unique_ptr<i64[]> stage_slots{};  // the values of a table of the job's own
};

// What only the values in the tables can tell. Asking may wait for them.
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
  const Plan& plan;
  Op op;
  const Operand& source;  // all of it, or one element that stands for all
  const Operand* target;  // null where the result starts as zeros
  std::span<const Operand> tables;
  int buffer_count;          // before the temporaries
  bool is_constant = false;  // the source is that one element
  bool reports = true;
  bool may_reuse = false;  // nothing else holds the target's buffer
  bool inplace = false;
  bool widens = false;  // sums in a half type are taken in float32
  // Null for a GPU, which takes the way that is right for any values. A GPU also cannot
  // slide a region, or load an element from an address that its size does not divide.
  Survey* survey = nullptr;
};

// Throws where `inplace` cannot be honoured.
Job schedule(const Task& task);

}  // namespace tcopy
