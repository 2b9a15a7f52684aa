// Where an array's memory is, in MLX's CUDA build.
#pragma once

#include <mlx/fast.h>
#include <mlx/primitives.h>

#include "backends/cuda/encoder.h"

namespace tcopy::cuda {

inline const CudaBuffer& buffer_of(const mlx::core::array& array) {
  return *static_cast<const CudaBuffer*>(array.buffer().ptr());
}

inline char* device_address(const mlx::core::array& array) {
  return static_cast<char*>(buffer_of(array).data);
}

inline bool is_on_device(const mlx::core::array& array) {
  return mlx::core::cu::get_command_encoder != nullptr && buffer_of(array).device >= 0;
}

// MLX exports only its allocator of managed memory, which is slow to touch first and
// can be oversubscribed. A custom kernel's outputs get device memory, so an empty one
// is run.
inline void allocate_on_device(mlx::core::array& array, mlx::core::Stream stream) {
  namespace mx = mlx::core;
  static const auto reserve = mx::fast::cuda_kernel("tcopy_reserve", {}, {"out"}, "");
  mx::array made = reserve({}, {array.shape()}, {array.dtype()}, {1, 1, 1}, {1, 1, 1},
                           {}, std::nullopt, false, stream)[0];
  std::vector<mx::array> outputs{array};
  made.primitive().eval_gpu({}, outputs);
}

}  // namespace tcopy::cuda
