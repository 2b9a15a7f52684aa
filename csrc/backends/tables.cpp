#include "backends/tables.h"

#include <mlx/scheduler.h>

#include <set>

#include "cpu/batch/scanner.h"
#include "cpu/system/threads.h"

namespace tcopy {
namespace {

using Status = mx::array::Status;

static_assert(int(mx::Dtype::Val::bool_) == kBool &&
              int(mx::Dtype::Val::int8) == kInt8 &&
              int(mx::Dtype::Val::float16) == kFloat16 &&
              int(mx::Dtype::Val::float64) == kFloat64 &&
              int(mx::Dtype::Val::bfloat16) == kBfloat16 &&
              int(mx::Dtype::Val::complex64) == kComplex64);

void wait_for(mx::Stream stream) {
  // The stream may be waiting for work that a GPU stream has not sent on yet.
  thread_local std::set<int> foreign;  // other threads', which MLX refuses us
  static const bool has_gpu = mx::is_available(mx::Device::gpu);
  for (mx::Stream other : has_gpu ? mx::get_streams() : std::vector<mx::Stream>()) {
    if (other.device == mx::Device::gpu && !foreign.contains(other.index)) {
      try {
        gpu_backend().commit(other);
      } catch (const std::runtime_error& error) {
        if (!std::string_view(error.what()).ends_with("in current thread.")) {
          throw;
        }
        foreign.insert(other.index);
      }
    }
  }
  // A table is seldom far off, and falling asleep for it would cost more than the wait.
  const auto is_reached = std::make_shared<std::atomic<bool>>();
  mx::scheduler::enqueue(stream, [is_reached] { *is_reached = true; });
  if (!cpu::spin_until([&] { return is_reached->load(); })) {
    mx::synchronize(stream);
  }
  mx::scheduler::check_error(stream);
}

}  // namespace

Type type_of(mx::Dtype dtype) {
  return Type(dtype.val());
}

mx::Dtype dtype_of(Type type) {
  return mx::Dtype(mx::Dtype::Val(type), size_of(type));
}

Shaped shaped(const mx::array& array) {
  return {to_dims(array.shape()), type_of(array.dtype())};
}

HostTables::HostTables(const Plan& plan, std::span<const mx::array> arrays)
    : arrays_(arrays) {
  for (size_t t = 0; t < arrays.size(); ++t) {
    const auto& [shape, type] = plan.shapes.tables[t];
    tables_.push_back(table_of(plan.copy, shape, to_dims(arrays[t].strides()), type,
                               plan.request.tables[t].columns >= 0));
    tables_.back().data = arrays[t].size() == 0 ? "" : nullptr;
  }
  if (plan.request.list) {
    tables_.push_back(plan.items.table(plan.copy));
  }
}

// A blocking evaluation gives its arrays no event, so that MLX's is_available() takes
// them for finished as soon as they are queued.
Tables HostTables::readable(bool blocking) {
  for (size_t t = 0; t < arrays_.size(); ++t) {
    const mx::array& array = arrays_[t];
    if (!tables_[t].data &&
        (blocking ? array.status() == Status::available : array.is_available()) &&
        is_in_host_memory(array)) {
      tables_[t].data = array.data<char>();
    }
  }
  return {tables_.data(), tables_.size()};
}

Tables HostTables::after_waiting(mx::Stream stream) {
  if (std::ranges::count(arrays_, Status::available, &mx::array::status) <
      std::ssize(arrays_)) {
    wait_for(stream);
  }
  for (size_t t = 0; t < arrays_.size(); ++t) {
    arrays_[t].set_status(Status::available);  // so that no other copy waits for it
    tables_[t].data = tables_[t].data ?: arrays_[t].data<char>();
  }
  return {tables_.data(), tables_.size()};
}

bool check_tables(Copy copy, Tables tables) {
  auto unknown = [&](Value v) {
    return v.kind == Value::kTable && !tables[v.number].data;
  };
  auto is_unknown = [&](const Axis& axis) {
    return unknown(axis.origin) || unknown(axis.steps);
  };
  if (std::ranges::none_of(tables, &Table::data)) {
    return false;
  }
  for (Pair& pair : copy.pairs) {
    if (pair.has(kClip) &&
        (unknown(pair.size) || is_unknown(pair.src) || is_unknown(pair.dst))) {
      return false;  // it may drop the regions that have faults
    }
    pair.size = unknown(pair.size) ? Value{0} : pair.size;
    pair.src =
        is_unknown(pair.src) || folds_any_origin(pair, pair.src) ? Axis{} : pair.src;
    pair.dst =
        is_unknown(pair.dst) || folds_any_origin(pair, pair.dst) ? Axis{} : pair.dst;
  }
  if (auto fault = cpu::first_fault(copy, tables)) {
    raise(describe(copy, *fault));
  }
  return std::ranges::all_of(tables, &Table::data);
}

}  // namespace tcopy
