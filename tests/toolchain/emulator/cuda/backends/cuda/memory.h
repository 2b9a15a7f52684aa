// Stands in for csrc/backends/cuda/memory.h: the emulated device's memory is the
// host's.
#pragma once

#include "backends/cuda/encoder.h"

namespace tcopy::cuda {

inline char* device_address(const mlx::core::array& array) {
  return static_cast<char*>(mlx::core::allocator::Buffer(array.buffer()).raw_ptr());
}

inline bool is_on_device(const mlx::core::array&) {
  return false;
}

inline void allocate_on_device(mlx::core::array& array, mlx::core::Stream) {
  array.set_data(mlx::core::allocator::malloc(array.nbytes()));
}

}  // namespace tcopy::cuda
