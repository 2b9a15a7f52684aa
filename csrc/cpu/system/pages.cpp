#include "cpu/system/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "cpu/system/threads.h"

namespace tcopy::cpu {

void NewMemory::map_for_writing() const {
  constexpr i64 kPartBytes = 2 << 20;
  parallel_for(ceil_div(bytes, kPartBytes), threads_for(bytes), [this](i64 part) {
    for (i64 i = part * kPartBytes; i < std::min(bytes, (part + 1) * kPartBytes);
         i += 4096) {
      static_cast<volatile char*>(data)[i] = 0;
    }
  });
}

#if defined(__linux__)
namespace {

constexpr i64 kLargeBytes = 4 << 20;

char* page_of(char* address) {
  static const i64 page_bytes = sysconf(_SC_PAGESIZE);
  return address - std::uintptr_t(address) % page_bytes;
}

}  // namespace

void advise_huge_pages(void* data, i64 bytes) {
  if (char* start = static_cast<char*>(data); bytes >= kLargeBytes) {
    madvise(page_of(start), start + bytes - page_of(start), MADV_HUGEPAGE);
  }
}

NewMemory::NewMemory(char* data, i64 bytes, bool from_malloc)
    : data(data), bytes(bytes), from_malloc(from_malloc) {
  unsigned char resident;
  is_untouched = bytes >= kLargeBytes &&
                 mincore(page_of(data + bytes / 2), 1, &resident) == 0 &&
                 !(resident & 1);
}

bool NewMemory::zero_lazily() const {
  if (!is_untouched || !from_malloc) {
    return false;
  }
  char *start = data, *end = start + bytes;
  char *first = page_of(start + (64 << 10)), *last = page_of(end);
  if (madvise(first, last - first, MADV_DONTNEED) != 0) {
    return false;
  }
  std::memset(start, 0, first - start);
  std::memset(last, 0, end - last);
  return true;
}
#else
void advise_huge_pages(void*, i64) {}

NewMemory::NewMemory(char* data, i64 bytes, bool from_malloc)
    : data(data), bytes(bytes), from_malloc(from_malloc) {}

bool NewMemory::zero_lazily() const {
  return false;
}
#endif

}  // namespace tcopy::cpu
