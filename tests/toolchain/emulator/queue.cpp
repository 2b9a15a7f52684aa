#include "queue.h"

#include <cstring>
#include <memory>
#include <thread>

namespace emulator {
namespace {

// A copy that starts on a wide word and, as on a device, ends on a 32-bit one.
struct Shadow {
  Shadow(const char* data, size_t bytes) {
    void* start;
    require(posix_memalign(&start, 16, (bytes + 3) / 4 * 4) == 0, "Out of memory.");
    memory.reset(static_cast<char*>(std::memcpy(start, data, bytes)));
  }
  std::unique_ptr<char, void (*)(void*)> memory{nullptr, std::free};
};

void run_one(Dispatch& dispatch) {
  auto& [kernel, bindings, threads, group, after] = dispatch;
  for (int d = 0; d < 3; ++d) {
    require(group[d] > 0 && threads[d] > 0 && threads[d] <= UINT32_MAX,
            "A side of a grid holds 1 to 2^32 - 1 threads.");
  }
  require(group[0] * group[1] * group[2] <= 256,
          "Every pipeline allows groups of 256, and not all allow more.");
  if (is_planted("grid") && threads[0] > group[0]) {
    threads[0] -= group[0];
  }
  if (is_planted("index") && bindings.contains(3) && bindings.contains(1)) {
    std::swap(bindings[3], bindings[bindings.contains(4) ? 4 : 1]);
  }

  std::map<const char*, Shadow> shadows;
  std::vector<void*> buffers;
  for (int index : kernel->indices) {
    require(bindings.contains(index),
            "Every buffer that a kernel declares must be bound.");
    const Binding& b = bindings[index];
    const char* data = b.buffer ? b.buffer : b.bytes.data();
    const size_t bytes = b.buffer ? b.buffer_bytes : b.bytes.size();
    require(b.buffer || bytes <= 4096, "At most 4 KB can be passed by value.");
    require(b.offset >= 0 && size_t(b.offset) < bytes,
            "A binding must start inside its buffer.");
    buffers.push_back(
        shadows.try_emplace(data, data, bytes).first->second.memory.get() + b.offset);
  }
  kernel->run(buffers.data(), threads, group);
  for (int index : kernel->indices) {
    if (const Binding& b = bindings[index]; b.is_output) {
      std::memcpy(b.buffer, shadows.at(b.buffer).memory.get(), b.buffer_bytes);
    }
  }
}

}  // namespace

Binding binding_of(const mlx::core::array& array, std::int64_t offset, bool is_output) {
  mlx::core::allocator::Buffer buffer = array.buffer();
  return {{},
          static_cast<char*>(buffer.raw_ptr()),
          mlx::core::allocator::allocator().size(buffer),
          offset,
          is_output};
}

Queue& Queue::of_this_thread() {
  thread_local Queue queue;
  return queue;
}

void Queue::run() {
  std::vector<bool> done(dispatches.size());
  auto is_ready = [&](size_t i) {
    return !done[i] && (is_planted("launch-barrier") ||
                        std::ranges::all_of(dispatches[i].after,
                                            [&](size_t j) { return done[j]; }));
  };
  for (size_t left = dispatches.size(); left > 0; --left) {
    size_t i = dispatches.size() - 1;
    while (!is_ready(i)) {
      --i;
    }
    run_one(dispatches[i]);
    done[i] = true;
  }
  auto complete = [handlers = std::move(handlers)](int delay_ms) {
    std::this_thread::sleep_for(std::chrono::milliseconds(delay_ms));
    for (const auto& handler : handlers) {
      handler();
    }
  };
  const char* delay = std::getenv("TCOPY_HANDLER_DELAY_MS");
  delay ? std::thread(std::move(complete), std::atoi(delay)).detach() : complete(0);
}

}  // namespace emulator
