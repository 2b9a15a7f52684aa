// The CPU back end: runs the steps of a Job on raw memory.
#pragma once

#include "plan/job.h"

namespace tcopy::cpu {

// `buffers` holds the start of each buffer that the job numbers. Faulty regions are
// skipped; the first of a reporting step is returned. `from_malloc` says that a new
// result is ordinary memory, which no GPU maps.
std::optional<Complaint> run(const Job& job, std::span<char* const> buffers,
                             bool from_malloc);

}  // namespace tcopy::cpu
