// Evaluation, as far as it is the same on every device: from arrays to a Job.

#include "primitive.h"

namespace tcopy {

void CopyRegions::evaluate(const std::vector<mx::array>& inputs, mx::array& out,
                           const Backend& backend) {
  // Errors are safe to throw only here, before any buffer is taken over.
  Mailbox::of_this_thread()->throw_if_any();
  std::optional<Resolution> storage;
  const Resolution& prepared = prepared_for(inputs, storage);

  // Inputs that share memory get one buffer number.
  auto describe_input = [&](size_t i, Operand& operand) {
    const mx::array& input = inputs[i];
    int first = 0;
    while (inputs[first].buffer().ptr() != input.buffer().ptr()) {
      ++first;
    }
    operand.shape = to_dims(input.shape());
    operand.type = type_of(input.dtype());
    operand.strides = to_dims(input.strides());
    operand.memory = {1 + first, input.offset()};
  };
  Operand source, target;
  describe_input(slots_[recipe_.route.from], source);
  if (!recipe_.fresh) {
    describe_input(slots_[recipe_.route.to], target);
  }
  mx::SmallVector<Operand, 4> tables;
  for (size_t t = first_table(inputs); t < inputs.size(); ++t) {
    tables.emplace_back();
    describe_input(t, tables.back());
  }

  Job job = schedule(
      {.request = *recipe_.request,
       .copy = prepared.copy,
       .levels = to_dims(prepared.levels),
       .op = recipe_.op,
       .reports = recipe_.reports,
       .source = source,
       .target = recipe_.fresh ? nullptr : &target,
       .tables = {tables.data(), tables.size()},
       .result = {to_dims(out.shape()), type_of(out.dtype())},
       .buffer_count = 1 + int(inputs.size()),
       .may_reuse = !recipe_.fresh && inputs[slots_[recipe_.route.to]].is_donatable(),
       .inplace = recipe_.inplace,
       .needs_alignment = backend.needs_alignment});

  Buffers buffers;
  buffers.reserve(1 + inputs.size() + job.temporary_bytes.size());
  buffers.push_back(out);
  buffers.insert(buffers.end(), inputs.begin(), inputs.end());
  for (i64 bytes : job.temporary_bytes) {
    backend.allocate(buffers.emplace_back(byte_array(bytes)), stream());
  }
  if (job.reuses_target) {
    out.copy_shared_buffer(inputs[slots_[recipe_.route.to]]);
  } else {
    backend.allocate(out, stream());
  }
  backend.run(std::move(job), buffers, 1 + inputs.size(), stream(), mailbox_);
}

}  // namespace tcopy
