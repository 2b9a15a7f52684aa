#include "cpu/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "cpu/threads.h"

namespace tcopy::cpu {

void map_for_writing(char* zeros, i64 bytes) {
  constexpr i64 kPartBytes = 2 << 20;
  parallel_for(ceil_div(bytes, kPartBytes), threads_for(bytes), [=](i64 part) {
    for (i64 i = part * kPartBytes; i < std::min(bytes, (part + 1) * kPartBytes);
         i += 4096) {
      static_cast<volatile char*>(zeros)[i] = 0;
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

bool is_untouched(void* data, i64 bytes) {
  unsigned char resident;
  return bytes >= kLargeBytes &&
         mincore(page_of(static_cast<char*>(data) + bytes / 2), 1, &resident) == 0 &&
         !(resident & 1);
}

bool zero_lazily(void* data, i64 bytes) {
  if (!is_untouched(data, bytes)) {
    return false;
  }
  char *start = static_cast<char*>(data), *end = start + bytes;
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

bool is_untouched(void*, i64) {
  return false;
}

bool zero_lazily(void*, i64) {
  return false;
}
#endif

}  // namespace tcopy::cpu
