// New memory, and what Linux's handling of its pages offers a copy.
#pragma once

#include "plan/basics.h"

namespace tcopy::cpu {

// Asks for huge pages under memory that is about to be written for the first time.
void advise_huge_pages(void* data, i64 bytes);

// The memory of a result, before anything is written to it.
struct NewMemory {
  NewMemory(char* data, i64 bytes, bool from_malloc);

  // Zeroes untouched memory from malloc without touching it, as calloc does. Returns
  // whether it did.
  bool zero_lazily() const;
  // Maps such zeros for writing. A read would map a shared page first, and the write
  // after it would stop every core.
  void map_for_writing() const;

  char* data;
  i64 bytes;
  bool from_malloc;
  // A large block that seems to have no pages yet. The kernel zeroes each at its first
  // write and leaves it in cache, where streaming stores would only evict it.
  bool is_untouched = false;
};

}  // namespace tcopy::cpu
