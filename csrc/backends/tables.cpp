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

// MLX's own is_available() is no guide while an evaluation is scheduled. A blocking one
// gives its arrays no event, so that they look finished as soon as they are queued.
bool is_finished(const mx::array& array, bool blocking) {
  return array.status() == Status::available || (!blocking && array.is_available());
}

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

Shaped shaped(const mx::array& array) {
  return {to_dims(array.shape()), type_of(array.dtype())};
}

template <typename IsReadable>
Tables HostTables::read(IsReadable is_readable) {
  tables_.clear();
  for (size_t t = 0; t < arrays_.size(); ++t) {
    const mx::array& array = arrays_[t];
    tables_.push_back(table_of(plan_.shapes.tables[t], to_dims(array.strides()),
                               plan_.request->tables[t], plan_.levels,
                               plan_.copy.batch));
    if (array.size() == 0) {
      tables_.back().data = "";
    } else if (is_readable(array)) {
      tables_.back().data = array.data<char>();
    }
  }
  return {tables_.data(), tables_.size()};
}

Tables HostTables::at_call() {
  return when_scheduled(false);
}

Tables HostTables::when_scheduled(bool blocking) {
  return read([&](const mx::array& array) {
    return is_finished(array, blocking) && is_in_host_memory(array);
  });
}

Tables HostTables::after_waiting(mx::Stream stream) {
  if (!std::ranges::all_of(arrays_, [](const mx::array& array) {
        return array.status() == Status::available;
      })) {
    wait_for(stream);
  }
  return read([](const mx::array& array) {
    array.set_status(Status::available);  // so that no other copy waits for it
    return true;
  });
}

bool can_fault(const Plan& plan) {
  const Request& request = *plan.request;
  return !request.tables.empty() && (!request.clip || request.src.view.moves_bits());
}

bool check_tables(const Copy& copy, Tables tables) {
  const i64 readable = std::ranges::count_if(tables, &Table::data);
  if (readable == 0) {
    return false;
  }
  std::optional<Copy> known;
  if (readable < std::ssize(tables)) {
    auto unknown = [&](Value v) {
      return v.kind == Value::kTable && !tables[v.number].data;
    };
    for (Pair& pair : known.emplace(copy).pairs) {
      pair.size = unknown(pair.size) ? Value{0} : pair.size;
      pair.src = unknown(pair.src.origin) ? Axis{} : pair.src;
      pair.dst = unknown(pair.dst.origin) ? Axis{} : pair.dst;
    }
  }
  if (auto fault = cpu::first_fault(known ? *known : copy, tables)) {
    raise(describe(copy, *fault));
  }
  return !known;
}

}  // namespace tcopy
