#include "cpu/run.h"

#include "cpu/batch/batch.h"
#include "cpu/batch/ordered.h"
#include "cpu/system/pages.h"

namespace tcopy::cpu {

namespace {

// Makes the offsets of a list's items count from the lowest buffer, and returns that.
const char* join_items(Step& step, Job& job, std::span<char* const> buffers) {
  auto address = [&](int buffer) { return std::uintptr_t(buffers[buffer]); };
  int lowest = -1;
  for (int buffer : job.item_buffers) {
    lowest = buffer >= 0 && (lowest < 0 || address(buffer) < address(lowest)) ? buffer
                                                                              : lowest;
  }
  Axis& offsets = step.copy.pairs.back().src;
  const i64 reach = offsets.extent;
  for (i64 item = 0; item < job.items.count; ++item) {
    if (const int buffer = job.item_buffers[item]; buffer >= 0) {
      const i64 shift =
          (address(buffer) - address(lowest)) / size_of(step.copy.src.type);
      job.items.values[offsets.origin.column * job.items.count + item] += shift;
      offsets.extent = std::max(offsets.extent, reach + shift);
    }
  }
  return lowest < 0 ? "" : buffers[lowest];
}

}  // namespace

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
  for (Step& step : job_.steps) {
    if (kIsDebugging) {
      print_step(step);
    }
    if (is_filled && &step == &job_.steps[0]) {
      continue;
    }
    auto source = [&](Memory memory, const u64& value) {
      return memory.buffer == kValueBuffer  ? reinterpret_cast<const char*>(&value)
             : memory.buffer == kListBuffer ? join_items(step, job_, buffers)
                                            : address(memory);
    };
    const Work work{step.copy,
                    tables,
                    source(step.src, step.value),
                    address(step.dst),
                    step.combine,
                    step.gaps ? source(*step.gaps, step.gap_value) : nullptr,
                    untouched};
    const std::optional<Fault> fault = step.order == Order::kSliding ? run_sliding(work)
                                       : step.order == Order::kLastOnly
                                           ? run_last_only(work, *taken_)
                                           : run_regions(work, step.is_apart);
    if (fault && step.reports) {
      error = describe(step.copy, *fault);
    }
  }
  return error;
}

}  // namespace tcopy::cpu
