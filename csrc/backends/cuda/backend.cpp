// Replays launches on MLX's CUDA command encoder.

#include "backends/backend.h"

#include "backends/cuda/compile.h"
#include "backends/cuda/memory.h"
#include "gpu/script.h"

namespace tcopy {
namespace {

// Fault records in pinned host memory. A kernel touches one only to report a fault, so
// an ordinary copy moves no page between the host and the device.
class FaultPool {
 public:
  gpu::FaultRecord* take() {
    std::lock_guard lock(mutex_);
    if (free_.empty()) {
      constexpr int kBlock = 1024;
      void* block;
      cuda::check(cuMemHostAlloc(&block, kBlock * sizeof(gpu::FaultRecord),
                                 cuda::kPortableAndMapped),
                  "allocate host memory");
      for (int i = 0; i < kBlock; ++i) {
        free_.push_back(static_cast<gpu::FaultRecord*>(block) + i);
      }
    }
    gpu::FaultRecord* record = free_.back();
    free_.pop_back();
    *record = {};
    return record;
  }

  void give_back(gpu::FaultRecord* record) {
    std::lock_guard lock(mutex_);
    free_.push_back(record);
  }

 private:
  std::mutex mutex_;
  std::vector<gpu::FaultRecord*> free_;
};

FaultPool& fault_pool = *new FaultPool;  // never destroyed: handlers may run at exit

void run(Job job, Buffers& buffers, mx::Stream stream,
         const std::shared_ptr<GpuWatch>& watch) {
  std::vector<gpu::Launch> launches =
      gpu::script_for(job, gpu::Api::kCuda, bool(watch));

  // All that can fail comes before the first launch.
  std::vector<CUfunc_st*> kernels;
  for (const gpu::Launch& launch : launches) {
    kernels.push_back(cuda::kernel_of(launch.program));
  }
  add_temporaries(job, buffers, cuda::allocate_on_device, stream);
  gpu::FaultRecord* fault = watch ? fault_pool.take() : nullptr;

  // The encoder orders a launch after the last one that wrote any of its arrays.
  auto& encoder = mx::cu::get_command_encoder(stream);
  for (size_t i = 0; i < kernels.size(); ++i) {
    gpu::Launch& launch = launches[i];
    std::vector<void*> addresses(launch.arguments.size()), params;
    for (auto& [index, kind, memory, bytes] : launch.arguments) {
      params.push_back(kind == gpu::Argument::kBytes ? static_cast<void*>(bytes.data())
                                                     : &addresses[index]);
      if (memory.buffer == gpu::kFaultBuffer) {
        addresses[index] = fault;
      } else if (kind != gpu::Argument::kBytes) {
        const mx::array& array = buffers[memory.buffer];
        addresses[index] = cuda::device_address(array) + memory.offset_bytes;
        kind == gpu::Argument::kInput ? encoder.set_input_array(array)
                                      : encoder.set_output_array(array);
      }
    }
    encoder.add_kernel_node_raw(
        kernels[i], {unsigned(launch.threads[0] / launch.group[0]), 1, 1},
        {unsigned(launch.group[0]), 1, 1}, {1, 1, 1}, 0, params.data());
  }

  if (fault) {
    watch->observe(fault);
  }
  if (fault || !job.temporary_bytes.empty()) {
    encoder.add_completed_handler(
        [watch, fault,
         temporaries = Buffers(buffers.begin() + job.first_temporary, buffers.end())] {
          if (fault) {
            watch->finish();
            fault_pool.give_back(fault);
          }
        });
  }
}

void commit(mx::Stream stream) {
  mx::cu::get_command_encoder(stream).commit();
}

}  // namespace

const Backend& gpu_backend() {
  static constexpr Backend backend{cuda::allocate_on_device, run, commit};
  return backend;
}

bool is_in_host_memory(const mx::array& array) {
  return !cuda::is_on_device(array);
}

}  // namespace tcopy
