// All that can fail comes before the target's buffer is taken over or written. The
// result then stays unevaluated, so whatever needs it meets the same error.

#include "backends/evaluate.h"

#include "cpu/batch/footprint.h"
#include "plan/schedule.h"
#include "python/raising.h"

namespace tcopy {

void evaluate(const Operation& operation, const Inputs& given, mx::array& out,
              mx::Stream stream, const Backend& backend) try {
  const std::vector<mx::array>& inputs = given.all;
  const int source = given.source, target = given.target;
  const Plan& plan = *operation.plan;
  const size_t table_count = plan.shapes.tables.size();
  const bool blocking = !out.event().valid();
  Copy copy = operation.copy();
  HostTables host(plan, std::span(inputs).last(table_count));
  cpu::Footprints survey([&] { return host.after_waiting(stream); });
  const bool checked =
      operation.checked || !plan.can_fault ||
      check_tables(copy, backend.is_gpu() ? host.readable(blocking) : survey.tables());
  const auto watch = checked ? nullptr : std::make_shared<GpuWatch>(copy);

  // An input that shares memory with one of the roles has its buffer number.
  const int roles = inputs.size() - table_count - given.item_count;
  auto operand_of = [&](int i) {
    const mx::array& input = inputs[i];
    int first = 0;
    while (first < roles && inputs[first].buffer().ptr() != input.buffer().ptr()) {
      ++first;
    }
    return Operand{shaped(input),
                   to_dims(input.strides()),
                   {1 + (first < roles ? first : i), input.offset()}};
  };
  mx::SmallVector<Operand, 6> operands;
  for (int i = 0; i < std::ssize(inputs) - given.item_count; ++i) {
    operands.push_back(operand_of(i < roles ? i : i + given.item_count));
  }
  auto item = [&](i64 number) {
    Operand operand = operand_of(roles + number);
    const mx::array& array = inputs[roles + number];
    operand.has_odd_base = !backend.is_gpu() && array.size() > 0 &&
                           std::uintptr_t(array.data<char>()) % array.itemsize() != 0;
    return operand;
  };
  const bool reads_items = given.item_count > 0 && source < 0 && !operation.constant;
  Job job = schedule(
      {.operation = operation,
       .source = source < 0 ? nullptr : &operands[source],
       .target = target < 0 ? nullptr : &operands[target],
       .tables = std::span(operands.data(), operands.size()).last(table_count),
       .buffer_count = 1 + int(inputs.size()),
       .may_reuse = target >= 0 && inputs[target].is_donatable(),
       .survey = backend.is_gpu() ? nullptr : &survey,
       .fill = given.fill < 0 ? nullptr : &operands[given.fill],
       .item = reads_items ? std::function<Operand(i64)>(std::ref(item)) : nullptr},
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
