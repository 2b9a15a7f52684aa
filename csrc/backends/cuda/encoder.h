// The parts of MLX's CUDA back end that are used. Its own headers need the CUDA toolkit
// and fmt, so they are declared here, weak as in driver.h. Tests check them.
#pragma once

#include <mlx/array.h>
#include <mlx/stream.h>

#include <functional>

#include "backends/cuda/driver.h"

struct dim3 {
  unsigned x, y, z;
};

namespace mlx::core::cu {

// Only ever held by reference.
class __attribute__((visibility("default"))) CommandEncoder {
 public:
  TC_WEAK void set_input_array(const array&);
  TC_WEAK void set_output_array(const array&);
  TC_WEAK void add_kernel_node_raw(CUfunc_st*, dim3 grid, dim3 block, dim3 cluster,
                                   std::uint32_t shared_bytes, void** params);
  TC_WEAK void add_completed_handler(std::function<void()>);
  TC_WEAK void commit();
};

TC_WEAK CommandEncoder& get_command_encoder(Stream);

}  // namespace mlx::core::cu

namespace tcopy::cuda {

// What an allocator::Buffer points to in MLX's CUDA build.
struct CudaBuffer {
  void* data;
  std::size_t size;
  int device;  // -1 for memory that the host can read
};

}  // namespace tcopy::cuda
