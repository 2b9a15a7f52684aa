// A Job is all the work of one evaluation, as steps that a back end runs in order.
#pragma once

#include <memory>

#include "plan/items.h"
#include "plan/message.h"
#include "plan/nest.h"
#include "plan/place.h"

namespace tcopy {

// An address: one of the job's buffers and a byte offset from its start. The offsets
// into a new result or a temporary count from that array's first element.
struct Memory {
  int buffer = 0;
  i64 offset_bytes = 0;
  bool operator==(const Memory&) const = default;
};

// Buffers are numbered: the result, then the inputs, then the temporaries.
inline constexpr int kResultBuffer = 0;
inline constexpr int kValueBuffer = -1;  // holds a step's `value`, and has strides of 0
inline constexpr int kListBuffer = -3;   // for each region, its item's; see Job

// Its `data` is set only where the job itself holds the values.
struct TableRef : Table {
  Memory memory{};
};

enum class Order {
  kRegions,   // the last region wins on the CPU
  kSliding,   // one region moves within its array, away from the overlap
  kLastOnly,  // as Operation::last_only
};

struct Step {
  Copy copy;  // bound
  Memory src;
  Memory dst;
  u64 value = 0;
  Combine combine = kAssign;
  Order order = Order::kRegions;
  bool reports = false;   // its faults go to the caller
  bool is_apart = false;  // a survey has shown that no two regions write one place
  // The regions tile the destination, and what one leaves out gets this one element.
  std::optional<Memory> gaps{};
  u64 gap_value = 0;

  ElementOp op() const { return {copy.src.type, copy.dst.type, combine}; }
};

// A smaller result is not worth a test or more steps to spare it a pass. Tests lower
// it.
inline constexpr i64 kLeastBytesToPlan = 32 << 10;
inline i64 least_bytes_to_plan = kLeastBytesToPlan;

// How the result begins.
enum class Start {
  kKept,     // as the target's buffer, with its strides
  kFilled,   // as new memory, which the first step fills with its value
  kCovered,  // as new memory, all of which the steps write
};

// MLX_TCOPY_DEBUG=1 prints each job, and back ends add their kernels.
extern const bool kIsDebugging;

struct Job {
  int first_temporary;
  Start start = Start::kCovered;
  i64 new_bytes = 0;  // of a new result
  std::vector<Step> steps{};
  std::vector<TableRef> tables{};
  std::vector<i64> temporary_bytes{};
  std::unique_ptr<i64[]> stage_slots{};  // the values of a table of the job's own
  // Of a list. Where it is separate arrays, each has its buffer, or -1 if it is empty,
  // and its offset counts from that buffer's start.
  ItemTable items{};
  std::vector<int> item_buffers{};
  int item_table_buffer = -1;  // the temporary from which a GPU reads `items`
  std::string notes{};         // the planner's reasons, when debugging

  Memory temporary(i64 bytes) {
    temporary_bytes.push_back(bytes);
    return {first_temporary + int(temporary_bytes.size()) - 1};
  }
  // Notes the answer to a test, and returns it.
  bool tested(const char* question, bool answer) {
    notes += kIsDebugging ? text("\n  test: ", question, answer ? " yes" : " no") : "";
    return answer;
  }
  void print() const;
};

void print_step(const Step& step);
void print_line(const std::string& line);

}  // namespace tcopy
