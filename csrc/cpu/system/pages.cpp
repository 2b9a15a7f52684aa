#include "cpu/system/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "cpu/system/threads.h"

namespace tcopy::cpu {
namespace {

#if defined(__linux__)
constexpr i64 kLargeBytes = 4 << 20;
constexpr int kHugePages = MADV_HUGEPAGE;
using Residency = unsigned char;
#else
constexpr i64 kLargeBytes = kMaxInt;  // no other system is known to repay any of this
constexpr int kHugePages = MADV_NORMAL;
using Residency = char;
#endif

char* page_of(char* address) {
  static const i64 page_bytes = sysconf(_SC_PAGESIZE);
  return address - std::uintptr_t(address) % page_bytes;
}

}  // namespace

void advise_huge_pages(void* data, i64 bytes) {
  if (char* start = static_cast<char*>(data); bytes >= kLargeBytes) {
    madvise(page_of(start), start + bytes - page_of(start), kHugePages);
  }
}

bool is_untouched(char* data, i64 bytes) {
  Residency resident;
  return bytes >= kLargeBytes &&
         mincore(page_of(data + bytes / 2), 1, &resident) == 0 && !(resident & 1);
}

bool zero_lazily(char* data, i64 bytes, bool maps) {
  char *end = data + bytes, *first = page_of(data + (64 << 10)), *last = page_of(end);
  if (madvise(first, last - first, MADV_DONTNEED) != 0) {
    return false;
  }
  std::memset(data, 0, first - data);
  std::memset(last, 0, end - last);
  constexpr i64 kPartBytes = 2 << 20;
  parallel_for(maps ? ceil_div(bytes, kPartBytes) : 0, threads_for(bytes),
               [=](i64 part) {
                 for (i64 i = part * kPartBytes;
                      i < std::min(bytes, (part + 1) * kPartBytes); i += 4096) {
                   static_cast<volatile char*>(data)[i] = 0;
                 }
               });
  return true;
}

}  // namespace tcopy::cpu
