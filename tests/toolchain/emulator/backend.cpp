// Stands in for the CPU back end, and chooses among the real three, which are compiled
// under the names below.

#include "backends/backend.h"

#include <mlx/backend/cpu/encoder.h>

#include "queue.h"

namespace tcopy {

const Backend& native_backend();
const Backend& metal_backend();

namespace {

const Backend* emulated() {
  static const std::string api =
      std::getenv("TCOPY_EMULATED") ? std::getenv("TCOPY_EMULATED") : "";
  return api == "metal" ? &metal_backend() : api == "cuda" ? &gpu_backend() : nullptr;
}

void run(Job job, Buffers& buffers, mx::Stream stream,
         const std::shared_ptr<GpuWatch>& watch) {
  emulated()->run(std::move(job), buffers, stream, watch);
  auto queue = std::make_shared<emulator::Queue>(
      std::exchange(emulator::Queue::of_this_thread(), {}));
  mx::cpu::get_command_encoder(stream).dispatch(
      [queue = std::move(queue)] { queue->run(); });
}

}  // namespace

const Backend& cpu_backend() {
  static const Backend backend =
      emulated() ? Backend{emulated()->allocate, run, emulated()->commit}
                 : native_backend();
  return backend;
}

}  // namespace tcopy
