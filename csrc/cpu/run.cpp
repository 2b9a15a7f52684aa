#include "cpu/run.h"

#include <cstring>

#include "cpu/batch.h"
#include "cpu/footprint.h"
#include "cpu/overlap.h"
#include "cpu/pages.h"

namespace tcopy::cpu {
namespace {

// Whether no two writes meet. Only large or ragged regions repay the test.
bool are_apart(const Work& work) {
  return work.splits() && (region_bound(work.copy) >= 1024 || is_ragged(work.copy)) &&
         !regions_overlap(work.copy, work.tables, &Pair::dst);
}

// `lazy_bytes` of the destination are zeros that have no pages yet.
std::optional<Fault> run_step(const Step& step, Work work, i64 lazy_bytes) {
  if (step.may_overlap) {
    return run_overlapping(step, work);
  }
  const bool last_only =
      step.op == Op::kAddLast && regions_overlap(step.copy, work.tables, &Pair::src);
  if (step.onto_zeros && !last_only && (writes_once(step.copy) || are_apart(work))) {
    work.add = false;
  }
  if (work.add && work.zero_gaps) {
    std::memset(
        work.dst, 0,
        step.copy.regions * asked_elements(step.copy) * size_of(step.copy.dst.type));
  } else if (work.add) {
    map_for_writing(work.dst, lazy_bytes);
  }
  return last_only ? run_last_only(step, work) : run_regions(work);
}

}  // namespace

std::optional<Complaint> run(const Job& job, std::span<char* const> buffers,
                             bool from_malloc) {
  auto address = [&](Memory memory) {
    return buffers[memory.buffer] + memory.offset_bytes;
  };
  std::vector<Table> tables;
  tables.reserve(job.tables.size());
  for (const TableRef& table : job.tables) {
    tables.push_back(
        {address(table.memory), table.type, table.region_stride, table.column_stride});
  }
  auto is_zero_fill = [](const Step& step) { return step.src.buffer == kZeroBuffer; };
  char* const result = buffers[kResultBuffer];
  const bool untouched = is_untouched(result, job.new_bytes);
  const bool zeroed = from_malloc && std::ranges::any_of(job.steps, is_zero_fill) &&
                      zero_lazily(result, job.new_bytes);

  std::optional<Complaint> complaint;
  for (const Step& step : job.steps) {
    if (zeroed && is_zero_fill(step)) {
      continue;
    }
    const Work work{step.copy,
                    tables,
                    is_zero_fill(step) ? kZeros : address(step.src),
                    address(step.dst),
                    step.op != Op::kAssign,
                    step.zero_gaps,
                    untouched};
    if (auto fault = run_step(step, work, zeroed ? job.new_bytes : 0);
        fault && step.reports) {
      complaint = describe(step.copy, *fault);
    }
  }
  return complaint;
}

}  // namespace tcopy::cpu
