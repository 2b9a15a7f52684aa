#include <array>

#include "cases.h"

namespace tcopy::fuzz {
namespace {

std::vector<std::array<i64, 3>> offsets_of(const Nest& nest) {
  std::vector<std::array<i64, 3>> all{
      {nest.src_offset, nest.dst_offset, nest.scale_offset}};
  for (const Loop& loop : nest.loops) {
    for (size_t i = 0, count = all.size(); i < count * (loop.extent - 1); ++i) {
      all.push_back({all[i][0] + loop.src_stride, all[i][1] + loop.dst_stride,
                     all[i][2] + loop.scale_stride});
    }
  }
  std::ranges::sort(all);
  return all;
}

}  // namespace

bool simplify_keeps_offsets() {
  std::mt19937_64 random;
  for (int trial = 0; trial < 2000; ++trial) {
    // Each operand is contiguous over the inner loops, but for a break now and then.
    Nest nest;
    Loop loop{1, 1, 1, -1, 1, 1};
    for (int depth = random() % 5; depth > 0; --depth) {
      for (i64* stride : {&loop.src_stride, &loop.dst_stride, &loop.scale_stride}) {
        *stride = random() % 4 == 0 ? i64(random() % 9) - 4 : *stride * loop.extent;
      }
      loop.extent = 1 + random() % 3;
      nest.loops.push_back(loop);
    }
    const auto before = offsets_of(nest);
    simplify(nest);
    if (offsets_of(nest) != before) {
      return false;
    }
  }
  return true;
}

}  // namespace tcopy::fuzz
