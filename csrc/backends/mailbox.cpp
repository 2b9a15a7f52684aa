#include "backends/mailbox.h"

#include <pthread.h>

#include "plan/message.h"

namespace tcopy {
namespace {

constexpr size_t kMostListed = 8;

// Never destroyed: streams may still post at exit.
struct Registry {
  std::mutex mutex;
  std::vector<std::shared_ptr<Mailbox>> mailboxes;
};
Registry* registry = new Registry;
thread_local std::shared_ptr<Mailbox> own;

// A forked child has none of the threads that would finish its parent's copies.
[[maybe_unused]] const int forgets_in_child = pthread_atfork(nullptr, nullptr, [] {
  registry = new Registry;
  own = nullptr;
});

}  // namespace

const std::shared_ptr<Mailbox>& Mailbox::of_this_thread() {
  if (!own) {
    std::lock_guard lock(registry->mutex);
    std::erase_if(registry->mailboxes, [](const auto& other) {
      return other.use_count() == 1 && !other->has_mail();
    });
    own = registry->mailboxes.emplace_back(std::make_shared<Mailbox>());
  }
  return own;
}

std::vector<std::shared_ptr<Mailbox>> Mailbox::all() {
  std::lock_guard lock(registry->mutex);
  return registry->mailboxes;
}

void Mailbox::post(Error error) {
  std::lock_guard lock(mutex_);
  if (std::ranges::count(errors_, error.message, &Error::message)) {
    return;  // as from the planes of a quantized copy, or from a copy and its gradient
  }
  if (errors_.size() == kMostListed) {
    ++unlisted_;
  } else {
    errors_.push_back(std::move(error));
  }
  has_mail_.store(true, std::memory_order_release);
}

std::optional<Error> Mailbox::take() {
  std::lock_guard lock(mutex_);
  if (errors_.empty()) {
    return std::nullopt;
  }
  Error all = errors_.front();
  for (size_t i = 1; i < errors_.size(); ++i) {
    all.message += "\n" + errors_[i].message;
  }
  if (unlisted_ > 0) {
    all.message += text("\n", unlisted_, unlisted_ == 1 ? " more copy" : " more copies",
                        " skipped a region.");
  }
  errors_.clear();
  unlisted_ = 0;
  has_mail_.store(false, std::memory_order_relaxed);
  return all;
}

}  // namespace tcopy
