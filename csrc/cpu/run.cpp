#include "cpu/run.h"

#include "cpu/batch/batch.h"
#include "cpu/batch/ordered.h"
#include "cpu/system/pages.h"

namespace tcopy::cpu {

Runner::Runner(Job job) : job_(std::move(job)) {
  for (const Step& step : job_.steps) {
    if (step.op == Op::kAddLast) {
      taken_.emplace(ownership_grid(step.copy).cells);
    }
  }
}

std::optional<Error> Runner::run(std::span<char* const> buffers, bool from_malloc) {
  auto address = [&](Memory memory) {
    return memory.buffer == kZeroBuffer ? kZeros
                                        : buffers[memory.buffer] + memory.offset_bytes;
  };
  std::vector<Table> tables;
  tables.reserve(job_.tables.size());
  for (const TableRef& table : job_.tables) {
    tables.emplace_back(table).data = table.data ? table.data : address(table.memory);
  }
  const NewMemory result(buffers[kResultBuffer], job_.new_bytes, from_malloc);
  if (job_.start == Start::kZeros) {
    if (!result.zero_lazily()) {
      result.zero();
    } else if (!job_.steps.empty() && job_.steps.back().op != Op::kAssign) {
      result.map_for_writing();
    }
  }

  std::optional<Error> error;
  for (const Step& step : job_.steps) {
    const Work work{step.copy,
                    tables,
                    address(step.src),
                    buffers[step.dst.buffer] + step.dst.offset_bytes,
                    step.op != Op::kAssign,
                    step.zero_gaps,
                    result.is_untouched};
    const std::optional<Fault> fault = step.slides ? run_sliding(work)
                                       : step.op == Op::kAddLast
                                           ? run_last_only(work, *taken_)
                                           : run_regions(work);
    if (fault && step.reports) {
      error = describe(step.copy, *fault);
    }
  }
  return error;
}

}  // namespace tcopy::cpu
