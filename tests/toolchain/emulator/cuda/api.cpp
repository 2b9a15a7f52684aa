// Defines what csrc/backends/cuda/driver.h and encoder.h declare. Machine code is the
// source text.

#include <mutex>

#include "backends/cuda/encoder.h"
#include "gpu/launch.h"
#include "queue.h"

struct _nvrtcProgram : std::string {};
struct CUmod_st : std::string {};
struct CUfunc_st : emulator::Kernel {};

int nvrtcCreateProgram(_nvrtcProgram** program, const char* source, const char*, int,
                       const char* const*, const char* const*) {
  *program = new _nvrtcProgram{source};
  return 0;
}
int nvrtcCompileProgram(_nvrtcProgram*, int, const char* const*) {
  return 0;
}
int nvrtcGetCUBINSize(_nvrtcProgram* program, std::size_t* size) {
  *size = program->size();
  return 0;
}
int nvrtcGetCUBIN(_nvrtcProgram* program, char* code) {
  program->copy(code, program->size());
  return 0;
}
int nvrtcDestroyProgram(_nvrtcProgram** program) {
  delete *program;
  return 0;
}

int cuGetErrorString(int, const char** reason) {
  *reason = "emulator: the kernel does not compile";
  return 0;
}
int cuCtxGetDevice(int* device) {
  *device = 0;
  return std::getenv("TCOPY_NO_COMPILER") != nullptr;
}
int cuDeviceGetAttribute(int* value, int, int) {
  return *value = 0;
}
int cuModuleLoadData(CUmod_st** module, const void* image) {
  *module = new CUmod_st{static_cast<const char*>(image)};
  return 0;
}
int cuModuleGetFunction(CUfunc_st** kernel, CUmod_st* module, const char* name) {
  *kernel = new CUfunc_st{emulator::our_kernel(*module, name)};
  return 0;
}

namespace {

// The host memory that a kernel may use without the encoder knowing.
std::vector<std::pair<char*, size_t>> pinned;
std::mutex pinned_mutex;

thread_local std::vector<emulator::Binding> declared;

emulator::Binding binding_at(char* address) {
  std::ranges::stable_partition(declared, &emulator::Binding::is_output);
  for (emulator::Binding binding : declared) {
    if (address >= binding.buffer && address < binding.buffer + binding.buffer_bytes) {
      binding.offset = address - binding.buffer;
      return binding;
    }
  }
  std::lock_guard lock(pinned_mutex);
  emulator::require(std::ranges::any_of(pinned,
                                        [&](auto block) {
                                          return address >= block.first &&
                                                 address < block.first + block.second;
                                        }),
                    "A kernel's memory must be declared to the encoder.");
  return {{}, address, sizeof(tcopy::gpu::FaultRecord), 0, true};
}

}  // namespace

int cuMemHostAlloc(void** memory, std::size_t bytes, unsigned) {
  std::lock_guard lock(pinned_mutex);
  *memory = pinned.emplace_back(new char[bytes], bytes).first;
  return 0;
}

namespace mlx::core::cu {

void CommandEncoder::set_input_array(const array& a) {
  declared.push_back(emulator::binding_of(a, 0, false));
}

void CommandEncoder::set_output_array(const array& a) {
  declared.push_back(emulator::binding_of(a, 0, true));
}

// As in MLX, a node follows only those that wrote one of its arrays.
void CommandEncoder::add_kernel_node_raw(CUfunc_st* kernel, dim3 grid, dim3 block, dim3,
                                         std::uint32_t, void** params) {
  auto& earlier = emulator::Queue::of_this_thread().dispatches;
  emulator::Dispatch next{
      kernel,
      {},
      {std::uint64_t(grid.x) * block.x, grid.y * block.y, grid.z * block.z},
      {block.x, block.y, block.z}};
  next.bindings[kernel->indices[0]] = {
      std::string(static_cast<char*>(params[0]), kernel->value_bytes)};
  for (size_t i = 1; i < kernel->indices.size(); ++i) {
    next.bindings[kernel->indices[i]] = binding_at(*static_cast<char**>(params[i]));
  }
  for (size_t i = 0; i < earlier.size(); ++i) {
    for (const auto& [index, binding] : earlier[i].bindings) {
      if (binding.is_output &&
          std::ranges::count(declared, binding.buffer, &emulator::Binding::buffer)) {
        next.after.push_back(i);
      }
    }
  }
  earlier.push_back(std::move(next));
  declared.clear();
}

void CommandEncoder::add_completed_handler(std::function<void()> handler) {
  emulator::Queue::of_this_thread().handlers.push_back(std::move(handler));
}

void CommandEncoder::commit() {}

CommandEncoder& get_command_encoder(Stream) {
  static CommandEncoder encoder;
  return encoder;
}

}  // namespace mlx::core::cu
