// What the kernel's handling of new memory offers a copy. All of it is for Linux.
#pragma once

#include "plan/basics.h"

namespace tcopy::cpu {

// Asks for huge pages under memory that is about to be written for the first time.
void advise_huge_pages(void* data, i64 bytes);

// Whether a large block seems to have no pages yet. The kernel zeroes each at its first
// write and leaves it in cache, where streaming stores would only evict it.
bool is_untouched(void* data, i64 bytes);

// Zeroes untouched memory from malloc without touching it, as calloc does. Returns
// whether it did.
bool zero_lazily(void* data, i64 bytes);

// Maps such zeros for writing. A read would map a shared page first, and the write
// after it would stop every core.
void map_for_writing(char* zeros, i64 bytes);

}  // namespace tcopy::cpu
