// Replays launches on MLX's Metal command encoder.

#include <mlx/backend/metal/device.h>

#include <cstring>

#include "backends/backend.h"
#include "gpu/script.h"

// MLX does not export its own autorelease pool.
extern "C" void* objc_autoreleasePoolPush();
extern "C" void objc_autoreleasePoolPop(void*);

namespace tcopy {
namespace {

void allocate(mx::array& array, mx::Stream) {
  array.set_data(mx::allocator::malloc(array.nbytes()));
}

MTL::ComputePipelineState* kernel_of(mx::metal::Device& device,
                                     const gpu::Launch& launch) {
  if (!launch.stock.empty()) {
    return device.get_kernel(launch.stock);
  }
  const gpu::Program& program = launch.program;
  MTL::Library* library = device.get_library(
      program.name(), [&] { return program.source(gpu::Api::kMetal); });
  return device.get_kernel(program.function(), library);
}

MTL::Size size_of(const std::array<u64, 3>& sides) {
  return MTL::Size(sides[0], sides[1], sides[2]);
}

void run(Job job, Buffers& buffers, mx::Stream stream,
         const std::shared_ptr<GpuWatch>& watch) {
  std::vector<gpu::Launch> launches =
      gpu::script_for(job, gpu::Api::kMetal, bool(watch));

  // All that can fail comes before the first dispatch.
  std::vector<MTL::ComputePipelineState*> kernels;
  for (const gpu::Launch& launch : launches) {
    kernels.push_back(kernel_of(mx::metal::device(stream.device), launch));
  }
  add_temporaries(job, buffers, allocate, stream);
  mx::array fault = byte_array(sizeof(gpu::FaultRecord));
  if (watch) {
    allocate(fault, stream);
    std::memset(fault.data<void>(), 0, fault.nbytes());
  }

  // The encoder puts a barrier before a dispatch whose inputs or outputs call for one.
  auto& encoder = mx::metal::get_command_encoder(stream);
  for (size_t i = 0; i < kernels.size(); ++i) {
    const gpu::Launch& launch = launches[i];
    encoder.set_compute_pipeline_state(kernels[i]);
    for (const auto& [index, kind, memory, bytes] : launch.arguments) {
      if (kind == gpu::Argument::kBytes) {
        encoder.set_bytes(bytes.data(), bytes.size(), index);
        continue;
      }
      mx::array& array =
          memory.buffer == gpu::kFaultBuffer ? fault : buffers[memory.buffer];
      const i64 offset = memory.offset_bytes - array.offset();  // added back by MLX
      if (kind == gpu::Argument::kInput) {
        encoder.set_input_array(array, index, offset);
      } else {
        encoder.set_output_array(array, index, offset);
      }
    }
    encoder.dispatch_threads(size_of(launch.threads), size_of(launch.group));
  }
  // MLX ties a temporary's life to the open compute pass, which needs a launch.
  for (size_t i = job.first_temporary; i < buffers.size() && !kernels.empty(); ++i) {
    encoder.add_temporary(buffers[i]);
  }

  if (watch) {
    watch->observe(fault.data<gpu::FaultRecord>());
    encoder.get_command_buffer()->addCompletedHandler(
        [watch, fault](MTL::CommandBuffer*) { watch->finish(); });
  }
}

void commit(mx::Stream stream) {
  const std::unique_ptr<void, void (*)(void*)> pool(objc_autoreleasePoolPush(),
                                                    objc_autoreleasePoolPop);
  auto& encoder = mx::metal::get_command_encoder(stream);
  encoder.end_encoding();
  encoder.commit();
}

}  // namespace

const Backend& gpu_backend() {
  static constexpr Backend backend{allocate, run, commit};
  return backend;
}

bool is_in_host_memory(const mx::array&) {
  return true;
}

}  // namespace tcopy
