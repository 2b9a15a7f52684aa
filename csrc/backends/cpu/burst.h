// Keeps a stream awake while copies are scheduled in quick succession.
//
// A stream that ran dry would sleep, and waking it costs the scheduling thread more
// than a small copy does. One that follows a step behind costs nearly as much, in cache
// lines that go back and forth. So it lets a few copies gather, and seldom looks.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "plan/basics.h"

namespace tcopy::cpu {

// Made when a copy is scheduled.
class Burst {
 public:
  Burst() {
    thread_local Clock::time_point latest;
    goes_on_ = time_ < std::exchange(latest, time_) + kGap;
  }

  // For the stream, once that copy is done.
  void await_more() const {
    if (!goes_on_ || followers() > 0) {
      return;
    }
    for (auto [seen, until] = std::pair(u64(0), time_ + kGap);; until += kGap) {
      while (Clock::now() < until) {
        std::this_thread::yield();
      }
      const u64 now = followers();
      if (now == std::exchange(seen, now) || now >= kGathered) {
        return;
      }
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kGap{6};
  static constexpr u64 kGathered = 8;

  u64 followers() const { return scheduled_.load(std::memory_order_relaxed) - number_; }

  alignas(128) static inline std::atomic<u64> scheduled_ = 0;
  u64 number_ = scheduled_.fetch_add(1, std::memory_order_relaxed) + 1;
  Clock::time_point time_ = Clock::now();
  bool goes_on_;
};

}  // namespace tcopy::cpu
