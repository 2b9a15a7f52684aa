// One pool of worker threads, shared by all streams.
#pragma once

#include <functional>

#include "plan/basics.h"

namespace tcopy::cpu {

// The most threads that one copy uses, the caller's included.
int thread_count();
void set_thread_count(int count);

// The threads worth waking for work that costs about as much as copying `bytes`.
int threads_for(double bytes);

// Runs task(0) ... task(count - 1) on up to `threads` threads and returns when all are
// done. The caller takes part, so busy workers never hold it up. It throws what a task
// does.
void parallel_for(i64 count, int threads, const std::function<void(i64)>& task);

// Runs task(part, begin, end) for `parts` even ranges of [0, count).
template <typename Task>
void parallel_ranges(i64 count, int parts, int threads, Task task) {
  parallel_for(parts, threads, [&](i64 part) {
    task(part, count * part / parts, count * (part + 1) / parts);
  });
}

// The same, with one range for each thread.
template <typename Task>
void parallel_ranges(i64 count, int threads, Task task) {
  parallel_ranges(count, threads, threads, task);
}

// Returns whether that came true within about what it costs to sleep and be woken.
bool spin_until(const std::function<bool()>& is_done);

// Sizes at which the strategy changes. Tests lower them, to keep their arrays small.
struct Thresholds {
  i64 bytes_per_thread = 192 << 10;
  i64 streaming_bytes = 12 << 20;
  i64 tile_bytes = 8 << 10;
  i64 shuffle_elements = 4096;
};
inline constexpr Thresholds kTinyThresholds{64, 1024, 256, 16};
inline Thresholds thresholds;

}  // namespace tcopy::cpu
