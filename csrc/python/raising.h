// Raises in Python the errors that were found after a copy was scheduled.
#pragma once

#include <nanobind/nanobind.h>

#include "backends/gpu_watch.h"

namespace tcopy {

// For a call: throws this thread's mail, as an earlier copy's RuntimeError.
void raise_earlier();

// For an evaluation: raises that as it returns, because NumPy would swallow an
// exception and try again. On the main thread, it raises any `watch`'s fault too.
void raise_on_return(const std::shared_ptr<GpuWatch>& watch);

void bind_errors(nanobind::module_& m);

}  // namespace tcopy
