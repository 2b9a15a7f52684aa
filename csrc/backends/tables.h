// The host's sight of arrays of origins and sizes.
#pragma once

#include "backends/backend.h"

namespace tcopy {

Type type_of(mx::Dtype dtype);
Shaped shaped(const mx::array& array);

class HostTables {
 public:
  HostTables(const Plan& plan, std::span<const mx::array> arrays)
      : plan_(plan), arrays_(arrays) {}

  // Each table has data if the host can read it without waiting. An evaluation is
  // `blocking` unless it is mx.async_eval's.
  Tables at_call();
  Tables when_scheduled(bool blocking);
  // All have data, once a CPU stream has computed them.
  Tables after_waiting(mx::Stream stream);

 private:
  template <typename IsReadable>
  Tables read(IsReadable is_readable);

  const Plan& plan_;
  std::span<const mx::array> arrays_;
  mx::SmallVector<Table, 4> tables_;
};

// Whether some values in the tables would be an error.
bool can_fault(const Plan& plan);

// Raises the first fault that the tables with data show. Returns whether all have data.
bool check_tables(const Copy& copy, Tables tables);

}  // namespace tcopy
