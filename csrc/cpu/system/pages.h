// New memory, and what Linux's handling of its pages offers a copy.
#pragma once

#include "plan/basics.h"

namespace tcopy::cpu {

// Asks for huge pages under memory that is about to be written for the first time.
void advise_huge_pages(void* data, i64 bytes);

// Whether new memory is large, and seems to have no pages yet. The kernel zeroes each
// at its first write and leaves it in cache, where streaming would only evict it.
bool is_untouched(char* data, i64 bytes);

// Zeroes untouched memory from malloc as calloc does, and returns whether it could. A
// sum `maps` it for writing: its read would map a shared page first, and the write
// after that would stop every core.
bool zero_lazily(char* data, i64 bytes, bool maps);

}  // namespace tcopy::cpu
