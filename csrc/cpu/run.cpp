#include "cpu/run.h"

#include "cpu/batch.h"
#include "cpu/footprint.h"
#include "cpu/overlap.h"
#include "cpu/pages.h"

namespace tcopy::cpu {
namespace {

// How many elements are written, if no two writes meet. Only large or ragged regions
// repay the test.
std::optional<i64> written_once(const Work& work) {
  return work.splits() && (region_bound(work.copy) >= 1024 || is_ragged(work.copy))
             ? elements_if_apart(work.copy, work.tables, &Pair::dst)
             : std::nullopt;
}

// A sum onto zeros assigns where no two writes meet, and needs the zeros only where it
// leaves some of the result out.
void start_from_zeros(Work& work, const NewMemory& result, bool may_assign) {
  const bool is_stack = may_assign && writes_once(work.copy);
  const std::optional<i64> written =
      may_assign && !is_stack ? written_once(work) : std::nullopt;
  work.add = !is_stack && !written;
  if ((is_stack && work.zero_gaps) ||
      written == result.bytes / size_of(work.copy.dst.type)) {
    return;
  }
  if (!result.zero_lazily()) {
    result.zero();
  } else if (work.add) {
    result.map_for_writing();
  }
}

std::optional<Fault> run_step(const Step& step, Work work, const NewMemory& result) {
  if (step.may_overlap) {
    return run_overlapping(step, work);
  }
  const bool last_only =
      step.op == Op::kAddLast && !elements_if_apart(step.copy, work.tables, &Pair::src);
  if (step.onto_zeros) {
    start_from_zeros(work, result, !last_only);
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
  const NewMemory result(buffers[kResultBuffer], job.new_bytes, from_malloc);
  const bool skips_zeros = std::ranges::any_of(job.steps, is_zero_fill) &&
                           (job.steps.back().onto_zeros || result.zero_lazily());

  std::optional<Complaint> complaint;
  for (const Step& step : job.steps) {
    if (skips_zeros && is_zero_fill(step)) {
      continue;
    }
    const Work work{step.copy,
                    tables,
                    is_zero_fill(step) ? kZeros : address(step.src),
                    address(step.dst),
                    step.op != Op::kAssign,
                    step.zero_gaps,
                    result.is_untouched};
    if (auto fault = run_step(step, work, result); fault && step.reports) {
      complaint = describe(step.copy, *fault);
    }
  }
  return complaint;
}

}  // namespace tcopy::cpu
