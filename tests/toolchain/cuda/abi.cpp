// Compiles only if what csrc/backends/cuda declares for itself is what NVIDIA and MLX
// declare. The test puts our two headers in the namespace `ours`.

#include <cuda.h>
#include <mlx/backend/cuda/allocator.h>
#include <mlx/backend/cuda/device.h>
#include <nvrtc.h>

#include "ours.h"

namespace {

// A C enumeration is passed as an int.
template <typename T>
using Passed = std::conditional_t<std::is_enum_v<T>, int, T>;

template <typename R, typename... A>
auto passed(R (*)(A...)) -> Passed<R> (*)(Passed<A>...);

#define SAME(name) \
  static_assert(std::is_same_v<decltype(passed(::name)), decltype(&ours::name)>, #name)

SAME(nvrtcCreateProgram);
SAME(nvrtcCompileProgram);
SAME(nvrtcGetProgramLogSize);
SAME(nvrtcGetProgramLog);
SAME(nvrtcGetCUBINSize);
SAME(nvrtcGetCUBIN);
SAME(nvrtcDestroyProgram);
SAME(cuGetErrorString);
SAME(cuCtxGetDevice);
SAME(cuDeviceGetAttribute);
SAME(cuModuleLoadData);
SAME(cuModuleGetFunction);
SAME(cuMemHostAlloc);

namespace cuda_of_ours = ours::tcopy::cuda;
static_assert(cuda_of_ours::kCapabilityMajor ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(cuda_of_ours::kCapabilityMinor ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(cuda_of_ours::kPortableAndMapped ==
              (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));

using Theirs = mlx::core::cu::CudaBuffer;
using Ours = cuda_of_ours::CudaBuffer;
static_assert(offsetof(Theirs, data) == offsetof(Ours, data) &&
              offsetof(Theirs, device) == offsetof(Ours, device));
static_assert(sizeof(::dim3) == sizeof(ours::dim3) &&
              std::is_trivially_copyable_v<::dim3>);

// The linker checks the encoder's parameters, but a name does not hold its result's
// type.
using Encoder = mlx::core::cu::CommandEncoder;
static_assert(std::is_same_v<decltype(mlx::core::cu::get_command_encoder(
                                 std::declval<mlx::core::Stream>())),
                             Encoder&>);
static_assert(std::is_void_v<decltype(std::declval<Encoder>().add_kernel_node_raw(
                  CUfunction(), {}, {}, {}, 0, nullptr))>);

}  // namespace
