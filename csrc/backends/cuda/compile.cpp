#include "backends/cuda/compile.h"

#include <map>
#include <mutex>

#include "plan/message.h"

namespace tcopy::cuda {

void check(int status, const char* action) {
  if (status != 0) {
    const char* reason = nullptr;
    cuGetErrorString(status, &reason);
    refuse<std::runtime_error>("mlx_tcopy", "CUDA could not ", action, ": ",
                               reason ? reason : "unknown error", ".");
  }
}

std::string compile(const gpu::Program& program, int architecture) {
  const std::string source = program.source(gpu::Api::kCuda);
  const std::string target = text("--gpu-architecture=sm_", architecture);
  const char* options[] = {target.c_str(), "--std=c++17"};
  _nvrtcProgram* unit = nullptr;
  const bool failed =
      nvrtcCreateProgram(&unit, source.c_str(), "tcopy.cu", 0, nullptr, nullptr) != 0 ||
      nvrtcCompileProgram(unit, 2, options) != 0;
  size_t size = 0;
  (failed ? nvrtcGetProgramLogSize : nvrtcGetCUBINSize)(unit, &size);
  std::string output(size, '\0');
  (failed ? nvrtcGetProgramLog : nvrtcGetCUBIN)(unit, output.data());
  nvrtcDestroyProgram(&unit);
  if (failed) {
    refuse<std::runtime_error>("mlx_tcopy", "NVRTC could not compile ", program.name(),
                               ":\n", output.c_str());
  }
  return output;
}

CUfunc_st* kernel_of(const gpu::Program& program) {
  static std::mutex mutex;
  static std::map<std::pair<int, std::string>, CUfunc_st*> loaded;
  int device;
  check(cuCtxGetDevice(&device), "find the current device");
  std::lock_guard lock(mutex);
  CUfunc_st*& kernel = loaded[{device, program.name()}];
  if (!kernel) {
    int major, minor;
    check(cuDeviceGetAttribute(&major, kCapabilityMajor, device), "query the device");
    check(cuDeviceGetAttribute(&minor, kCapabilityMinor, device), "query the device");
    CUmod_st* module;
    check(cuModuleLoadData(&module, compile(program, 10 * major + minor).data()),
          "load a kernel");
    check(cuModuleGetFunction(&kernel, module, program.function()), "find a kernel");
  }
  return kernel;
}

}  // namespace tcopy::cuda
