// Evaluation, as far as it is the same on every device: from arrays to a Job.
//
// All that can fail comes before the target's buffer is taken over or written. The
// result then stays unevaluated, so whatever needs it meets the same error.

#include "backends/tables.h"
#include "cpu/batch/footprint.h"
#include "ops/primitive.h"
#include "python/raising.h"

namespace tcopy {
namespace {

// Inputs that share memory get one buffer number.
void describe(const std::vector<mx::array>& inputs, int index, Operand& operand) {
  const mx::array& input = inputs[index];
  int first = 0;
  while (inputs[first].buffer().ptr() != input.buffer().ptr()) {
    ++first;
  }
  operand.shape = to_dims(input.shape());
  operand.type = type_of(input.dtype());
  operand.strides = to_dims(input.strides());
  operand.memory = {1 + first, input.offset()};
}

}  // namespace

bool CopyRegions::has_written(const mx::array& target) {
  std::erase_if(*written_, [](const auto& data) { return data.expired(); });
  return std::ranges::any_of(*written_, [&](const auto& data) {
    return data.lock() == target.data_shared_ptr();
  });
}

void CopyRegions::evaluate(const std::vector<mx::array>& inputs, mx::array& out,
                           const Backend& backend) try {
  const mx::array* kept = attributes_.fresh ? nullptr : &inputs[target_slot()];
  if (written_ && has_written(*kept)) {
    return out.copy_shared_buffer(*kept);
  }
  const SharedPlan plan = plan_for(inputs);
  const bool blocking = !out.event().valid();
  HostTables host(*plan, tables_of(inputs));
  cpu::Footprints survey([&] { return host.after_waiting(stream()); });
  bool checked = !can_fault(*plan) || (attributes_.checked && plan == plan_);
  if (!checked) {
    checked = check_tables(
        plan->copy, backend.is_gpu() ? host.when_scheduled(blocking) : survey.tables());
  }

  Operand source, target;
  describe(inputs, source_slot() < 0 ? slots_[kConstant] : source_slot(), source);
  if (kept) {
    describe(inputs, target_slot(), target);
  }
  mx::SmallVector<Operand, 4> tables;
  for (size_t t = inputs.size() - plan->shapes.tables.size(); t < inputs.size(); ++t) {
    tables.emplace_back();
    describe(inputs, t, tables.back());
  }
  Job job = schedule({.plan = *plan,
                      .op = attributes_.op,
                      .source = source,
                      .target = kept ? &target : nullptr,
                      .tables = {tables.data(), tables.size()},
                      .buffer_count = 1 + int(inputs.size()),
                      .is_constant = source_slot() < 0,
                      .reports = !checked || !backend.is_gpu(),
                      .may_reuse = kept && kept->is_donatable(),
                      .inplace = attributes_.inplace,
                      .widens = attributes_.widens,
                      .survey = backend.is_gpu() ? nullptr : &survey});

  const bool keeps = job.start == Start::kKept;
  Buffers buffers;
  buffers.reserve(1 + inputs.size() + job.temporary_bytes.size());
  buffers.push_back(keeps ? *kept : out);
  buffers.insert(buffers.end(), inputs.begin(), inputs.end());
  for (i64 bytes : job.temporary_bytes) {
    backend.allocate(buffers.emplace_back(byte_array(bytes)), stream());
  }
  if (!keeps) {
    backend.allocate(out, stream());
  }
  const auto watch = checked ? nullptr : std::make_shared<GpuWatch>(plan);
  if (watch && blocking) {
    raise_on_return(watch);
  }
  if (backend.is_gpu()) {
    raise_earlier_on_return();
  }
  backend.run(std::move(job), buffers, 1 + inputs.size(), stream(), watch);
  if (keeps) {
    out.copy_shared_buffer(*kept);
  }
  if (keeps && written_) {
    written_->push_back(kept->data_shared_ptr());
  }
} catch (...) {
  out.attach_event({});  // or the next try would look like mx.async_eval's
  throw;
}

}  // namespace tcopy
