#include "mailbox.h"

#include <utility>

#include "plan/message.h"

namespace tcopy {
namespace {

constexpr size_t kMostListed = 8;

// Never destroyed: streams may still post at exit.
struct Registry {
  std::mutex mutex;
  std::vector<std::shared_ptr<Mailbox>> mailboxes;
};
Registry& registry = *new Registry;

}  // namespace

const std::shared_ptr<Mailbox>& Mailbox::of_this_thread() {
  thread_local const std::shared_ptr<Mailbox> mailbox = [] {
    std::lock_guard lock(registry.mutex);
    std::erase_if(registry.mailboxes, [](const auto& other) {
      return other.use_count() == 1 && !other->has_mail_;
    });
    return registry.mailboxes.emplace_back(std::make_shared<Mailbox>());
  }();
  return mailbox;
}

void Mailbox::post(Complaint complaint) {
  std::lock_guard lock(mutex_);
  if (complaints_.size() == kMostListed ||
      std::ranges::count(complaints_, complaint.message, &Complaint::message)) {
    ++unlisted_;
  } else {
    complaints_.push_back(std::move(complaint));
  }
  has_mail_.store(true, std::memory_order_release);
}

Complaint Mailbox::summary() const {
  Complaint all = complaints_.front();
  for (size_t i = 1; i < complaints_.size(); ++i) {
    all.message += "\n" + complaints_[i].message;
  }
  if (unlisted_ > 0) {
    all.message += text("\n", unlisted_, unlisted_ == 1 ? " more copy" : " more copies",
                        " skipped a region.");
  }
  return all;
}

void Mailbox::throw_mail() {
  std::lock_guard lock(mutex_);
  throw RecordedError(complaints_.empty() ? "" : summary().message, shared_from_this());
}

std::optional<Complaint> Mailbox::take() {
  std::lock_guard lock(mutex_);
  if (complaints_.empty()) {
    return std::nullopt;
  }
  Complaint all = summary();
  complaints_.clear();
  unlisted_ = 0;
  has_mail_.store(false, std::memory_order_relaxed);
  return all;
}

void Mailbox::wait() const {
  for (u32 closed; (closed = closed_.load(std::memory_order_acquire)) != opened_;) {
    closed_.wait(closed);
  }
}

void Ticket::close() {
  if (std::exchange(is_open_, false)) {
    mailbox_->closed_.fetch_add(1);
    mailbox_->closed_.notify_all();
  }
}

std::vector<std::string> take_all_mail() {
  std::unique_lock lock(registry.mutex);
  const auto mailboxes = registry.mailboxes;
  lock.unlock();
  std::vector<std::string> messages;
  for (const auto& mailbox : mailboxes) {
    mailbox->wait();
    if (auto complaint = mailbox->take()) {
      messages.push_back(complaint->message);
    }
  }
  return messages;
}

}  // namespace tcopy
