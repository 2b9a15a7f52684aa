// The host's sight of arrays of origins and sizes.
#pragma once

#include "backends/backend.h"
#include "plan/plan.h"

namespace tcopy {

Type type_of(mx::Dtype dtype);
mx::Dtype dtype_of(Type type);
Shaped shaped(const mx::array& array);

// Outside an evaluation: whether the host can read an array without waiting.
inline bool is_readable(const mx::array& array) {
  return array.is_available() && is_in_host_memory(array);
}

class HostTables {
 public:
  HostTables(const Plan& plan, std::span<const mx::array> arrays);

  // Each table has data if the host can read it without waiting. `blocking` is set
  // while an evaluation other than mx.async_eval's is scheduled.
  Tables readable(bool blocking = false);
  // All have data, once a CPU stream has computed them.
  Tables after_waiting(mx::Stream stream);

 private:
  std::span<const mx::array> arrays_;
  mx::SmallVector<Table, 4> tables_;
};

// Raises the first fault that the tables with data show. Returns whether all have data.
bool check_tables(Copy copy, Tables tables);

}  // namespace tcopy
