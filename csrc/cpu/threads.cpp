#include "cpu/threads.h"

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#if defined(__linux__)
#include <sched.h>
#endif

namespace tcopy::cpu {
namespace {

// Memory saturates well before every core of a large machine is busy.
constexpr int kMostByDefault = 8;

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

struct Batch {
  const std::function<void(i64)>& task;
  i64 count;
  int vacancies;  // guarded by the pool's mutex
  std::atomic<int> helpers = 0;
  std::atomic<i64> next = 0;
  std::atomic_flag failed{};
  std::exception_ptr error{};

  void work() {
    try {
      for (i64 i; (i = next.fetch_add(1, std::memory_order_relaxed)) < count;) {
        task(i);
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
      for (; workers_ < wanted; ++workers_) {
        std::thread([this] { serve(); }).detach();
      }
      open_.push_back(&batch);
    }
    for (int i = 0; i < wanted; ++i) {
      wake_.notify_one();
    }
    batch.work();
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
  void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return !open_.empty(); });
      Batch* batch = open_.front();
      batch->helpers.fetch_add(1, std::memory_order_relaxed);
      if (--batch->vacancies == 0) {
        open_.erase(open_.begin());
      }
      lock.unlock();
      batch->work();
      batch->helpers.fetch_sub(1, std::memory_order_release);
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Batch*> open_;
  int workers_ = 0;
};

}  // namespace

int thread_count() {
  return configured.load(std::memory_order_relaxed);
}

void set_thread_count(int count) {
  configured.store(count, std::memory_order_relaxed);
}

int threads_for(double bytes) {
  return std::clamp<double>(bytes / thresholds().bytes_per_thread, 1, thread_count());
}

void parallel_for(i64 count, int threads, const std::function<void(i64)>& task) {
  // Never destroyed: MLX's streams may still be running at exit.
  static Pool& pool = *new Pool;
  Batch batch{task, count, int(std::min<i64>(threads, count)) - 1};
  if (batch.vacancies > 0) {
    pool.run(batch);
  } else {
    batch.work();
  }
  if (batch.error) {
    std::rethrow_exception(batch.error);
  }
}

Thresholds& thresholds() {
  static Thresholds values;
  return values;
}

}  // namespace tcopy::cpu
