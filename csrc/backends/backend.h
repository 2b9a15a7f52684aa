// What the primitive asks of a device.
#pragma once

#include <mlx/array.h>
#include <mlx/stream.h>

#include "backends/gpu_watch.h"

namespace tcopy {

namespace mx = mlx::core;

// The arrays behind a job's buffer numbers.
using Buffers = std::vector<mx::array>;

struct Backend {
  // Gives a row-major array memory, with any contents.
  void (*allocate)(mx::array& array, mx::Stream stream);
  // Schedules the job, and keeps its temporaries alive for it. If it throws, nothing
  // has been scheduled. `watch` is set where a GPU may find a fault.
  void (*run)(Job job, Buffers& buffers, mx::Stream stream,
              const std::shared_ptr<GpuWatch>& watch);
  // Sends on what a GPU stream of this thread has gathered. Null for the CPU.
  void (*commit)(mx::Stream stream);

  bool is_gpu() const { return commit; }
};

const Backend& cpu_backend();
const Backend& gpu_backend();  // Metal on macOS, and CUDA on Linux

inline const Backend& backend_of(mx::Stream stream) {
  return stream.device == mx::Device::gpu ? gpu_backend() : cpu_backend();
}

// Whether the host can read an evaluated array without waiting for a device.
bool is_in_host_memory(const mx::array& array);

// Whether at most one axis is long, so that row-major is column-major too.
inline bool is_line(const mx::Shape& shape) {
  return std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
}

// A byte array of any size, without memory.
inline mx::array byte_array(i64 bytes) {
  constexpr i64 kRow = 1 << 20;
  mx::Shape shape = bytes <= kMaxInt32
                        ? mx::Shape{i32(bytes)}
                        : mx::Shape{i32(ceil_div(bytes, kRow)), i32(kRow)};
  return mx::array(std::move(shape), mx::uint8, nullptr, {});
}

inline void add_temporaries(const Job& job, Buffers& buffers,
                            decltype(Backend::allocate) allocate, mx::Stream stream) {
  for (i64 bytes : job.temporary_bytes) {
    if (std::ssize(buffers) == job.item_table_buffer) {
      buffers.emplace_back(job.items.values.data(), mx::Shape{i32(bytes / 8)});
    } else {
      allocate(buffers.emplace_back(byte_array(bytes)), stream);
    }
  }
}

}  // namespace tcopy
