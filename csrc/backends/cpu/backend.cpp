// Runs jobs on an MLX CPU stream.

#include <mlx/backend/cpu/encoder.h>

#include "backends/backend.h"

#include "cpu/kernels/isa.h"
#include "cpu/run.h"
#include "cpu/system/pages.h"
#include "plan/plan.h"

namespace tcopy {
namespace {

// MLX's CPU buffers start 8 bytes into an allocation. Large results start on a cache
// line instead, so that rows are written in whole lines.
void allocate(mx::array& array, mx::Stream) {
  const size_t slack = array.nbytes() >= 64 << 10 ? cpu::kLineBytes : 0;
  mx::allocator::Data data = mx::allocator::malloc(array.nbytes() + slack);
  void* start = data.buffer().raw_ptr();
  if (!start && array.nbytes() > 0) {
    refuse<std::runtime_error>("mlx_tcopy", "Cannot allocate ", i64(array.nbytes()),
                               " bytes.");
  }
  cpu::advise_huge_pages(start, array.nbytes());
  array.set_data(std::move(data), array.size(), array.strides(),
                 {true, true, is_line(array.shape())},
                 slack ? -std::uintptr_t(start) % cpu::kLineBytes : 0);
}

struct Scheduled {
  explicit Scheduled(Job job) : runner(std::move(job)) {}

  // A task can fail only where malloc has no few kilobytes left. Then the mailbox hears
  // of it as well as MLX, from which NumPy may take the exception and drop it.
  void run() try {
    static const bool from_malloc = !mx::is_available(mx::Device::gpu);
    if (auto error = runner.run({buffers.data(), buffers.size()}, from_malloc)) {
      ticket.post(std::move(*error));
    }
    ticket.close();
    has_run.store(true, std::memory_order_release);
  } catch (const std::exception& error) {
    const std::string message = text("[mlx_tcopy] A copy failed: ", error.what());
    ticket.post({message, Error::kFailure});
    ticket.close();
    throw std::runtime_error(message);
  }

  cpu::Runner runner;
  mx::SmallVector<char*> buffers;
  Ticket ticket;
  std::atomic<bool> has_run = false;
};

void run(Job job, Buffers& buffers, mx::Stream stream,
         const std::shared_ptr<GpuWatch>&) {
  // The task holds no array, or the next copy could not take over this one's result.
  add_temporaries(job, buffers, allocate, stream);
  const size_t first_temporary = job.first_temporary;
  const bool is_kept = job.start == Start::kKept;
  auto scheduled = std::make_shared<Scheduled>(std::move(job));
  // Finding the encoder throws for another thread's stream, and takes two system calls.
  if (thread_local int known = -1; known != stream.index) {
    mx::cpu::get_command_encoder(stream);
    known = stream.index;
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    const bool is_new = i >= first_temporary || (i == kResultBuffer && !is_kept);
    char* const first = buffers[i].data<char>();
    scheduled->buffers.push_back(is_new ? first : first - buffers[i].offset());
    if (i >= first_temporary) {
      mx::cpu::get_command_encoder(stream).add_temporary(buffers[i]);
    }
  }
  mx::scheduler::enqueue(stream, [scheduled] { scheduled->run(); });
  // Jobs are freed here, long after they ran. If the stream's thread freed them, the
  // two would share malloc's lock and cache lines. A long list's is too large to keep.
  if (buffers.size() > 1024) {
    return;
  }
  thread_local std::shared_ptr<Scheduled> recent[32];
  thread_local size_t count = 0;
  std::swap(recent[count++ % std::size(recent)], scheduled);
  if (scheduled && scheduled->has_run.load(std::memory_order_acquire) &&
      !scheduled->runner.job().steps.empty()) {
    spare_pairs.swap(scheduled->runner.job().steps.back().copy.pairs);
  }
}

}  // namespace

const Backend& cpu_backend() {
  static constexpr Backend backend{allocate, run, nullptr};
  return backend;
}

}  // namespace tcopy
