// Runs jobs on an MLX CPU stream.

#include <mlx/backend/cpu/encoder.h>

#include <chrono>
#include <deque>
#include <thread>

#include "backend.h"
#include "cpu/kernels.h"
#include "cpu/pages.h"
#include "cpu/run.h"
#include "plan/message.h"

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
  const bool is_line =
      std::ranges::count(array.shape(), 1) + 1 >= std::ssize(array.shape());
  array.set_data(std::move(data), array.size(), array.strides(), {true, true, is_line},
                 slack ? -std::uintptr_t(start) % cpu::kLineBytes : 0);
}

using Clock = std::chrono::steady_clock;

// Copies that are scheduled this close together are a burst.
constexpr std::chrono::microseconds kBurstGap(6);

struct Scheduled {
  Scheduled(Job work, const std::shared_ptr<Mailbox>& mailbox)
      : job(std::move(work)), ticket(mailbox) {}

  void run() {
    static const bool from_malloc = !mx::is_available(mx::Device::gpu);
    try {
      if (auto complaint =
              cpu::run(job, {buffers.data(), buffers.size()}, from_malloc)) {
        ticket.post(std::move(*complaint));
      }
    } catch (const std::exception& error) {
      ticket.post({text("[", job.steps.back().copy.function,
                        "] The copy failed: ", error.what()),
                   Complaint::kFailure});
    }
    ticket.close();
    // A stream that ran dry would sleep, and waking it costs the scheduling thread more
    // than a small copy does. So within a burst it waits out the gap to the next one.
    while (in_burst && !is_followed.load(std::memory_order_relaxed) &&
           Clock::now() < time + kBurstGap) {
      std::this_thread::yield();
    }
  }

  Job job;
  mx::SmallVector<char*> buffers;
  Ticket ticket;
  Clock::time_point time = Clock::now();
  bool in_burst = false;
  std::atomic<bool> is_followed = false;
};

void dispatch(std::shared_ptr<Scheduled> scheduled, mx::cpu::CommandEncoder& encoder) {
  // A job is kept until a later call finds it done. If the stream's thread freed it,
  // the two threads would share malloc's lock.
  thread_local std::deque<std::shared_ptr<Scheduled>> recent;
  scheduled->in_burst =
      !recent.empty() && scheduled->time < recent.back()->time + kBurstGap;
  encoder.dispatch([scheduled] { scheduled->run(); });
  if (!recent.empty()) {
    recent.back()->is_followed.store(true, std::memory_order_relaxed);
  }
  while (!recent.empty() && (recent.front().use_count() == 1 || recent.size() > 64)) {
    recent.pop_front();
  }
  recent.push_back(std::move(scheduled));
}

void run(Job job, Buffers& buffers, size_t first_temporary, mx::Stream stream,
         const std::shared_ptr<Mailbox>& mailbox) {
  // The task holds no array, or the next copy could not take over this one's result.
  auto scheduled = std::make_shared<Scheduled>(std::move(job), mailbox);
  auto& encoder = mx::cpu::get_command_encoder(stream);
  for (size_t i = 0; i < buffers.size(); ++i) {
    bool is_new =
        i >= first_temporary || (i == kResultBuffer && !scheduled->job.reuses_target);
    scheduled->buffers.push_back(
        is_new ? buffers[i].data<char>()
               : static_cast<char*>(buffers[i].buffer().raw_ptr()));
    if (i >= first_temporary) {
      encoder.add_temporary(buffers[i]);
    }
  }
  dispatch(std::move(scheduled), encoder);
}

}  // namespace

const Backend& cpu_backend() {
  static constexpr Backend backend{allocate, run, false};
  return backend;
}

}  // namespace tcopy
