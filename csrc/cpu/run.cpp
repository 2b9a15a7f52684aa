#include "cpu/run.h"

#include "cpu/batch/batch.h"
#include "cpu/batch/ordered.h"
#include "cpu/system/pages.h"

namespace tcopy::cpu {

Runner::Runner(Job job) : job_(std::move(job)) {
  for (const Step& step : job_.steps) {
    if (step.order == Order::kLastOnly) {
      taken_.emplace(ownership_grid(step.copy).cells);
    }
  }
}

std::optional<Error> Runner::run(std::span<char* const> buffers, bool from_malloc) {
  auto address = [&](Memory memory) {
    return buffers[memory.buffer] + memory.offset_bytes;
  };
  std::vector<Table> tables;
  for (const TableRef& table : job_.tables) {
    tables.emplace_back(table).data = table.data ?: address(table.memory);
  }
  char* const result = buffers[kResultBuffer];
  const bool untouched = is_untouched(result, job_.new_bytes);
  const bool is_filled =
      untouched && from_malloc && job_.start == Start::kFilled &&
      job_.steps[0].value == 0 &&
      zero_lazily(result, job_.new_bytes, job_.steps.back().combine != kAssign);
  job_.print();

  std::optional<Error> error;
  for (const Step& step : job_.steps) {
    if (kIsDebugging) {
      print_step(step);
    }
    if (is_filled && &step == &job_.steps[0]) {
      continue;
    }
    const char* src = step.src.buffer == kValueBuffer
                          ? reinterpret_cast<const char*>(&step.value)
                          : address(step.src);
    const Work work{step.copy,    tables,         src,      address(step.dst),
                    step.combine, step.zero_gaps, untouched};
    const std::optional<Fault> fault = step.order == Order::kSliding ? run_sliding(work)
                                       : step.order == Order::kLastOnly
                                           ? run_last_only(work, *taken_)
                                           : run_regions(work);
    if (fault && step.reports) {
      error = describe(step.copy, *fault);
    }
  }
  return error;
}

}  // namespace tcopy::cpu
