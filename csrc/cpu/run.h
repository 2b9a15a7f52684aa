// The CPU back end: runs the steps of a Job on raw memory.
#pragma once

#include "plan/job.h"

namespace tcopy::cpu {

// `buffers` holds the start of each buffer that the job numbers. Faulty regions are
// skipped; the first of a reporting step is returned.
std::optional<Complaint> run(const Job& job, std::span<char* const> buffers);

// Asks for huge pages under memory that is about to be written for the first time.
void advise_huge_pages(void* data, i64 bytes);

}  // namespace tcopy::cpu
