// Stands in for MLX's header of this name, as far as csrc/backends/metal/backend.cpp
// uses it.
#pragma once

#include <mlx/device.h>
#include <mlx/stream.h>

#include <mutex>
#include <numeric>

#include "queue.h"

extern "C" inline void* objc_autoreleasePoolPush() {
  return nullptr;
}
extern "C" inline void objc_autoreleasePoolPop(void*) {}

namespace MTL {

using ComputePipelineState = emulator::Kernel;
using Library = std::string;

struct Size {
  Size(std::uint64_t x, std::uint64_t y, std::uint64_t z) : sides{x, y, z} {}
  emulator::Sides sides;
};

struct CommandBuffer {
  void addCompletedHandler(const std::function<void(CommandBuffer*)>& handler) {
    emulator::Queue::of_this_thread().handlers.push_back(
        [handler] { handler(nullptr); });
  }
};

}  // namespace MTL

namespace mlx::core::metal {

class Device {
 public:
  MTL::Library* get_library(const std::string& name,
                            const std::function<std::string()>& builder) {
    std::lock_guard lock(mutex_);
    if (std::getenv("TCOPY_NO_COMPILER")) {
      throw std::runtime_error("emulator: the kernel does not compile.");
    }
    const std::string source = builder();
    MTL::Library& library = libraries_.try_emplace(name, source).first->second;
    emulator::require(library == source, "Two libraries must not share a name.");
    return &library;
  }

  MTL::ComputePipelineState* get_kernel(const std::string& name,
                                        MTL::Library* library = nullptr) {
    std::lock_guard lock(mutex_);
    emulator::Kernel& kernel = kernels_[{library, name}];
    if (!kernel.run) {
      kernel =
          library ? emulator::our_kernel(*library, name) : emulator::stock_kernel(name);
    }
    return &kernel;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, MTL::Library> libraries_;
  std::map<std::pair<MTL::Library*, std::string>, emulator::Kernel> kernels_;
};

// As in MLX, a barrier goes before a dispatch that binds what was written since the
// last barrier, or writes what was bound since then.
class CommandEncoder {
 public:
  void set_compute_pipeline_state(MTL::ComputePipelineState* kernel) {
    next_.kernel = kernel;
  }
  void set_bytes(const char* bytes, int count, int index) {
    next_.bindings[index] = {std::string(bytes, count)};
  }
  void set_input_array(const array& a, int index, std::int64_t offset) {
    next_.bindings[index] = emulator::binding_of(a, a.offset() + offset, false);
  }
  void set_output_array(array& a, int index, std::int64_t offset) {
    next_.bindings[index] = emulator::binding_of(a, a.offset() + offset, true);
  }

  void dispatch_threads(MTL::Size threads, MTL::Size group) {
    auto& earlier = emulator::Queue::of_this_thread().dispatches;
    size_t barrier = earlier.empty() ? 0 : earlier.back().after.size();
    for (size_t i = barrier; i < earlier.size(); ++i) {
      barrier = conflicts_with(earlier[i]) ? earlier.size() : barrier;
    }
    next_.after.resize(barrier);
    std::iota(next_.after.begin(), next_.after.end(), 0);
    next_.threads = threads.sides;
    next_.group = group.sides;
    earlier.push_back(std::exchange(next_, {}));
  }

  void add_temporary(array a) {
    emulator::Queue::of_this_thread().handlers.push_back([a] {});
  }
  void end_encoding() {}
  void commit() {}
  MTL::CommandBuffer* get_command_buffer() { return &buffer_; }

 private:
  bool conflicts_with(const emulator::Dispatch& other) const {
    for (const auto& [i, a] : next_.bindings) {
      for (const auto& [j, b] : other.bindings) {
        if (a.buffer == b.buffer && (a.is_output || b.is_output)) {
          return true;
        }
      }
    }
    return false;
  }

  emulator::Dispatch next_;
  MTL::CommandBuffer buffer_;
};

inline Device& device(mlx::core::Device) {
  static Device& device = *new Device;
  return device;
}

inline CommandEncoder& get_command_encoder(Stream) {
  thread_local CommandEncoder encoder;
  return encoder;
}

}  // namespace mlx::core::metal
