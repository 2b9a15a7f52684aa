// The CPU back end: runs the steps of a Job on raw memory.
#pragma once

#include "cpu/batch/bitmap.h"
#include "plan/job.h"

namespace tcopy::cpu {

// Making one takes all the memory that grows with the job, so that running it does not.
class Runner {
 public:
  explicit Runner(Job job);

  // Call it once. `buffers` holds the start of each buffer that the job numbers. Faulty
  // regions are skipped; the first of a reporting step is returned. `from_malloc` says
  // that a new result is ordinary memory, which no GPU maps.
  std::optional<Error> run(std::span<char* const> buffers, bool from_malloc);

  // Once it has run.
  Job& job() { return job_; }

 private:
  Job job_;
  std::optional<Bitmap> taken_;  // for an Order::kLastOnly
};

}  // namespace tcopy::cpu
