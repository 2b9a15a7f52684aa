// Errors found while a copy runs. Nothing may be thrown there, so they are posted to
// the mailbox of the thread that made the copy, and raised later from that thread.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "plan/place.h"

namespace tcopy {

class Mailbox : public std::enable_shared_from_this<Mailbox> {
 public:
  static const std::shared_ptr<Mailbox>& of_this_thread();

  void post(Complaint complaint);

  // Throws RecordedError, and leaves the mail in place.
  void throw_if_any() {
    if (has_mail_.load(std::memory_order_acquire)) [[unlikely]] {
      throw_mail();
    }
  }

  // Empties the mailbox into one complaint.
  std::optional<Complaint> take();

  // Returns once no scheduled copy can still post here.
  void wait() const;

 private:
  friend class Ticket;

  [[noreturn]] void throw_mail();
  Complaint summary() const;

  std::mutex mutex_;
  std::vector<Complaint> complaints_;
  i64 unlisted_ = 0;
  // Each on a cache line of its own: a stream closes tickets while a caller opens more.
  alignas(128) std::atomic<bool> has_mail_ = false;
  alignas(128) std::atomic<u32> opened_ = 0;
  alignas(128) std::atomic<u32> closed_ = 0;
};

// NumPy's buffer protocol can swallow an exception, so the mail is taken only when this
// one reaches Python.
struct RecordedError : std::runtime_error {
  RecordedError(const std::string& message, std::shared_ptr<Mailbox> from)
      : std::runtime_error(message), mailbox(std::move(from)) {}
  std::shared_ptr<Mailbox> mailbox;
};

// Held by scheduled work until it has posted what it has to.
class Ticket {
 public:
  explicit Ticket(std::shared_ptr<Mailbox> mailbox) : mailbox_(std::move(mailbox)) {
    mailbox_->opened_.fetch_add(1, std::memory_order_relaxed);
  }
  Ticket(const Ticket&) = delete;
  ~Ticket() { close(); }

  void post(Complaint complaint) { mailbox_->post(std::move(complaint)); }
  void close();

 private:
  std::shared_ptr<Mailbox> mailbox_;
  bool is_open_ = true;
};

// Waits for every thread's copies and takes all mail, that of ended threads too.
std::vector<std::string> take_all_mail();

}  // namespace tcopy
