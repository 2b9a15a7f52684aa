// Carries a GPU's fault record to the mailbox, from the handler that runs when its work
// is done.
#pragma once

#include "gpu/launch.h"
#include "mailbox.h"

namespace tcopy {

class GpuWatch {
 public:
  GpuWatch(Copy copy, std::shared_ptr<Mailbox> mailbox)
      : copy_(std::move(copy)), ticket_(std::move(mailbox)) {}

  void finish(const gpu::FaultRecord& record) {
    if (record.count > 0) {
      ticket_.post(describe(copy_, {record.region,
                                    int(record.pair),
                                    Verdict(record.verdict),
                                    {record.origin, record.origin_is_unsigned != 0},
                                    {record.size, record.size_is_unsigned != 0}}));
    }
    ticket_.close();
  }

 private:
  Copy copy_;
  Ticket ticket_;
};

}  // namespace tcopy
