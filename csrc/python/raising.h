// Raises in Python the errors that were found after a copy was scheduled.
#pragma once

#include <mlx/array.h>

#include "backends/gpu_watch.h"

namespace tcopy {

// At import. `error_type(message)` is an exception class that takes no arguments.
void start_raising(unsigned long main_thread, void* error_type);

// If this thread has mail, a call throws it as an earlier copy's RuntimeError. An
// evaluation raises it as it returns, because NumPy would swallow an exception and try
// again.
void raise_earlier_now();
void raise_earlier_on_return();

// On the main thread, the blocking evaluation under way raises this fault as it
// returns.
void raise_on_return(const std::shared_ptr<GpuWatch>& watch);

// Evaluates the arrays, waits for this thread's copies and throws its mail.
void check(const std::vector<mlx::core::array>& arrays);

// Waits for the copies that any thread has scheduled, and returns all mail. If there is
// any, the process will end with a failing status.
std::vector<std::string> take_all_mail();

}  // namespace tcopy
