// All that can fail comes before the target's buffer is taken over or written. The
// result then stays unevaluated, so whatever needs it meets the same error.

#include "backends/evaluate.h"

#include "cpu/batch/footprint.h"
#include "plan/schedule.h"
#include "python/raising.h"

namespace tcopy {

void evaluate(const Operation& operation, const std::vector<mx::array>& inputs,
              int source, int target, mx::array& out, mx::Stream stream,
              const Backend& backend) try {
  const Plan& plan = *operation.plan;
  const size_t table_count = plan.shapes.tables.size();
  const bool blocking = !out.event().valid();
  Copy copy = operation.copy();
  HostTables host(plan, std::span(inputs).last(table_count));
  cpu::Footprints survey([&] { return host.after_waiting(stream); });
  const bool checked =
      operation.checked || !can_fault(plan) ||
      check_tables(copy, backend.is_gpu() ? host.readable(blocking) : survey.tables());
  const auto watch = checked ? nullptr : std::make_shared<GpuWatch>(copy);

  // Inputs that share memory get one buffer number.
  mx::SmallVector<Operand, 6> operands;
  for (const mx::array& input : inputs) {
    int first = 0;
    while (inputs[first].buffer().ptr() != input.buffer().ptr()) {
      ++first;
    }
    operands.push_back(
        {shaped(input), to_dims(input.strides()), {1 + first, input.offset()}});
  }
  Job job =
      schedule({.operation = operation,
                .source = source < 0 ? nullptr : &operands[source],
                .target = target < 0 ? nullptr : &operands[target],
                .tables = std::span(operands.data(), operands.size()).last(table_count),
                .buffer_count = 1 + int(inputs.size()),
                .may_reuse = target >= 0 && inputs[target].is_donatable(),
                .survey = backend.is_gpu() ? nullptr : &survey},
               std::move(copy));

  const bool keeps = job.start == Start::kKept;
  Buffers buffers;
  buffers.reserve(1 + inputs.size() + job.temporary_bytes.size());
  buffers.push_back(keeps ? inputs[target] : out);
  buffers.insert(buffers.end(), inputs.begin(), inputs.end());
  if (!keeps) {
    backend.allocate(out, stream);
  }
  if (backend.is_gpu()) {
    raise_on_return(blocking ? watch : nullptr);
  }
  backend.run(std::move(job), buffers, stream, watch);
  if (keeps) {
    out.copy_shared_buffer(inputs[target]);
  }
} catch (...) {
  out.attach_event({});  // or the next try would look like mx.async_eval's
  throw;
}

}  // namespace tcopy
