// Carries the fault that a GPU found to whoever raises it.
//
// An evaluation can return before its completion handlers have run, so one that is to
// raise its own faults *claims* their watches, and reads the records itself.
#pragma once

#include "backends/mailbox.h"
#include "gpu/launch.h"

namespace tcopy {

class GpuWatch {
 public:
  explicit GpuWatch(Copy copy) : copy_(std::move(copy)) {}

  // All before the work is committed. The record must live until finish().
  void claim() { is_claimed_ = true; }
  void observe(const gpu::FaultRecord* record) { record_ = record; }

  // For the completion handler.
  void finish() {
    std::lock_guard lock(mutex_);
    if ((found_ = read()) && !is_claimed_) {
      ticket_.post(*found_);
    }
    record_ = nullptr;
    ticket_.close();
  }

  // For the claimant. A fault that is not there yet will go to the mailbox.
  std::optional<Error> release() {
    std::lock_guard lock(mutex_);
    std::optional<Error> found = record_ ? read() : found_;
    is_claimed_ = found.has_value();
    return found;
  }

 private:
  std::optional<Error> read() const {
    const gpu::FaultRecord& r = *record_;
    if (r.count == 0) {
      return std::nullopt;
    }
    return describe(copy_, {r.region,
                            int(r.pair),
                            Verdict(r.verdict),
                            {r.size, r.size_is_unsigned != 0},
                            {r.origin, r.origin_is_unsigned != 0},
                            r.step,
                            r.extent});
  }

  Copy copy_;
  Ticket ticket_;
  std::mutex mutex_;
  const gpu::FaultRecord* record_ = nullptr;
  std::optional<Error> found_;
  bool is_claimed_ = false;
};

}  // namespace tcopy
