// Errors found after a copy was scheduled, which on a GPU is where bad regions show.
// Nothing may be thrown there, so they are posted to the mailbox of the thread that
// scheduled the copy, and raised later (raising.h).
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "plan/place.h"

namespace tcopy {

class Mailbox {
 public:
  static const std::shared_ptr<Mailbox>& of_this_thread();
  // Those of ended threads too.
  static std::vector<std::shared_ptr<Mailbox>> all();

  void post(Error error);
  bool has_mail() const { return has_mail_.load(std::memory_order_acquire); }
  // Empties the mailbox into one error.
  std::optional<Error> take();

  // Counts the copies that were scheduled, and says whether that many have finished.
  u64 opened() const { return opened_; }
  bool has_closed(u64 count) const { return closed_ >= count; }

 private:
  friend class Ticket;

  std::mutex mutex_;
  std::vector<Error> errors_;
  i64 unlisted_ = 0;
  // Each on a cache line of its own: a stream closes tickets while a caller opens more.
  alignas(128) std::atomic<bool> has_mail_ = false;
  alignas(128) std::atomic<u64> opened_ = 0;
  alignas(128) std::atomic<u64> closed_ = 0;
};

// Held by scheduled work until it has posted what it has to.
class Ticket {
 public:
  Ticket() { mailbox_->opened_.fetch_add(1, std::memory_order_relaxed); }
  Ticket(const Ticket&) = delete;
  ~Ticket() { close(); }

  void post(Error error) { mailbox_->post(std::move(error)); }
  void close() {
    if (std::exchange(is_open_, false)) {
      ++mailbox_->closed_;
    }
  }

 private:
  std::shared_ptr<Mailbox> mailbox_ = Mailbox::of_this_thread();
  bool is_open_ = true;
};

}  // namespace tcopy
