#include "cpu/system/threads.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include <utility>
#include <vector>

#if defined(__linux__)

#include <pthread.h>
#include <sched.h>
#endif

namespace tcopy::cpu {

namespace {

// Memory saturates well before every core of a large machine is busy.
constexpr int kMostByDefault = 8;
constexpr std::chrono::microseconds kSpin(100);

int available_cores() {
#if defined(__linux__)
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof(set), &set) == 0) {
    return CPU_COUNT(&set);
  }
#endif
  return std::thread::hardware_concurrency();
}

std::atomic<int> configured = std::clamp(available_cores(), 1, kMostByDefault);

// Each thread starts on a range of tasks of its own, and then helps with the others. So
// threads seldom fault on the same page, and a repeated copy finds its lines in cache.
struct Batch {
  static constexpr int kMostRanges = 16;

  const std::function<void(i64)>& task;
  i64 count;
  int vacancies;  // guarded by the pool's mutex
  int ranges = std::clamp(vacancies + 1, 1, kMostRanges);
  std::atomic<int> helpers = 0;
  std::atomic<i64> taken[kMostRanges] = {};
  std::atomic_flag failed{};
  std::exception_ptr error{};

  void work(int seat) {
    try {
      for (int turn = 0; turn < ranges; ++turn) {
        const int r = (seat + turn) % ranges;
        const i64 begin = count * r / ranges, end = count * (r + 1) / ranges;
        for (i64 i;
             (i = begin + taken[r].fetch_add(1, std::memory_order_relaxed)) < end;) {
          task(i);
        }
      }
    } catch (...) {
      if (!failed.test_and_set()) {
        error = std::current_exception();
      }
    }
  }
};

class Pool {
 public:
  void run(Batch& batch) {
    int wanted = batch.vacancies;
    {
      std::lock_guard lock(mutex_);
      try {
        while (std::ssize(workers_) < wanted) {
          workers_.emplace_back([this] { serve(); });
          avoided_core_ = -1;
        }
      } catch (const std::exception&) {
        // The threads that there are take all the tasks.
      }

      avoid_callers_core();
      open_.push_back(&batch);
    }
    posted_.fetch_add(1, std::memory_order_relaxed);
    for (int i = 0; i < wanted; ++i) {
      wake_.notify_one();
    }
    batch.work(0);
    {
      std::lock_guard lock(mutex_);
      std::erase(open_, &batch);
    }
    // Each helper has at most one task left, which is too short to sleep through.
    while (batch.helpers.load(std::memory_order_acquire) != 0) {
      std::this_thread::yield();
    }
  }

 private:
  // Linux often wakes a worker on the caller's core, where it waits out a short copy
  // while another core idles.
  void avoid_callers_core() {
#if defined(__linux__)
    const int core = sched_getcpu();
    cpu_set_t set;
    if (core == std::exchange(avoided_core_, core) ||
        sched_getaffinity(0, sizeof(set), &set) != 0) {
      return;
    }
    if (CPU_COUNT(&set) > 1) {
      CPU_CLR(core, &set);
    }
    for (std::thread& worker : workers_) {
      pthread_setaffinity_np(worker.native_handle(), sizeof(set), &set);
    }
#endif
  }

  void serve() {
    for (u64 seen = 0;;) {
      // Copies come in bursts, and waking costs as much as copying a megabyte.
      spin_until([&] { return posted_.load(std::memory_order_relaxed) != seen; });
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return !open_.empty(); });
      seen = posted_.load(std::memory_order_relaxed);
      Batch* batch = open_.front();
      batch->helpers.fetch_add(1, std::memory_order_relaxed);
      const int seat = batch->vacancies;
      if (--batch->vacancies == 0) {
        open_.erase(open_.begin());
      }
      lock.unlock();
      batch->work(seat);
      batch->helpers.fetch_sub(1, std::memory_order_release);
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Batch*> open_;
  std::vector<std::thread> workers_;
  std::atomic<u64> posted_ = 0;
  [[maybe_unused]] int avoided_core_ = -1;
};

}  // namespace

int thread_count() {
  return configured.load(std::memory_order_relaxed);
}

void set_thread_count(int count) {
  configured.store(count, std::memory_order_relaxed);
}

int threads_for(double bytes) {
  return std::clamp<double>(bytes / thresholds.bytes_per_thread, 1, thread_count());
}

void parallel_for(i64 count, int threads, const std::function<void(i64)>& task) {
  // Never destroyed: MLX's streams may still be running at exit.
  static Pool& pool = *new Pool;
  Batch batch{task, count, int(std::min<i64>(threads, count)) - 1};
  if (batch.vacancies > 0) {
    pool.run(batch);
  } else {
    batch.work(0);
  }
  if (batch.error) {
    std::rethrow_exception(batch.error);
  }
}

bool spin_until(const std::function<bool()>& is_done) {
  for (const auto until = std::chrono::steady_clock::now() + kSpin; !is_done();) {
    if (std::chrono::steady_clock::now() > until) {
      return false;
    }
    std::this_thread::yield();
  }
  return true;
}

}  // namespace tcopy::cpu
