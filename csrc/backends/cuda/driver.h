// The parts of NVRTC and the CUDA driver that are used, declared here so that building
// needs no toolkit. They are weak: MLX's CUDA build brings both libraries into the
// process, and without it they stay null and are never called. Tests check them
// against NVIDIA's headers.
#pragma once

#include <cstddef>

#define TC_WEAK __attribute__((weak, visibility("default")))

struct CUfunc_st;
struct CUmod_st;
struct _nvrtcProgram;

extern "C" {

TC_WEAK int nvrtcCreateProgram(_nvrtcProgram**, const char* source, const char* name,
                               int headers, const char* const*, const char* const*);
TC_WEAK int nvrtcCompileProgram(_nvrtcProgram*, int option_count,
                                const char* const* options);
TC_WEAK int nvrtcGetProgramLogSize(_nvrtcProgram*, std::size_t*);
TC_WEAK int nvrtcGetProgramLog(_nvrtcProgram*, char*);
TC_WEAK int nvrtcGetCUBINSize(_nvrtcProgram*, std::size_t*);
TC_WEAK int nvrtcGetCUBIN(_nvrtcProgram*, char*);
TC_WEAK int nvrtcDestroyProgram(_nvrtcProgram**);

TC_WEAK int cuGetErrorString(int status, const char**);
TC_WEAK int cuCtxGetDevice(int* device);
TC_WEAK int cuDeviceGetAttribute(int* value, int attribute, int device);
TC_WEAK int cuModuleLoadData(CUmod_st**, const void* image);
TC_WEAK int cuModuleGetFunction(CUfunc_st**, CUmod_st*, const char* name);
TC_WEAK int cuMemHostAlloc(void**, std::size_t bytes, unsigned flags);
}

namespace tcopy::cuda {

inline constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
inline constexpr unsigned kPortableAndMapped = 1 | 2;

}  // namespace tcopy::cuda
