#include "plan/nest.h"

namespace tcopy {

i64 Nest::element_count() const {
  i64 count = 1;
  for (const Loop& loop : loops) {
    count = capped_product(count, loop.extent);
  }
  return count;
}

void simplify(Nest& nest) {
  constexpr std::pair<i64 Nest::*, i64 Loop::*> kOperands[] = {
      {&Nest::src_offset, &Loop::src_stride},
      {&Nest::dst_offset, &Loop::dst_stride},
      {&Nest::scale_offset, &Loop::scale_stride}};
  Loops& loops = nest.loops;
  int kept = 0;
  bool reduces = false;
  for (Loop loop : loops) {
    if (loop.extent == 1) {
      continue;
    }
    if (loop.fixed() && loop.dst_stride < 0) {
      for (auto [offset, stride] : kOperands) {
        nest.*offset += (loop.extent - 1) * loop.*stride;
        loop.*stride *= -1;
      }
    }
    reduces |= loop.dst_stride == 0;
    loops[kept++] = loop;
  }
  loops.truncate(kept);

  // A sum into one place follows the source's order instead.
  auto key = [&](const Loop& loop) {
    return std::abs(reduces ? loop.src_stride : loop.dst_stride);
  };
  for (int i = 1; i < kept; ++i) {
    for (int j = i; j > 0 && key(loops[j - 1]) < key(loops[j]); --j) {
      std::swap(loops[j - 1], loops[j]);
    }
  }

  for (int i = kept - 1; i > 0; --i) {
    Loop &outer = loops[i - 1], inner = loops[i];
    if (inner.fixed() && std::ranges::all_of(kOperands, [&](auto operand) {
          return outer.*operand.second == inner.extent * inner.*operand.second;
        })) {
      outer = {outer.extent * inner.extent,
               inner.src_stride,
               inner.dst_stride,
               outer.variable,
               outer.fixed() ? 1 : outer.unit * inner.extent,
               inner.scale_stride};
      loops.erase(i);
    }
  }
}

bool ascends(const Loops& loops) {
  i64 reach = 0;
  for (int i = loops.size() - 1; i >= 0; --i) {
    if (loops[i].dst_stride <= reach) {
      return false;
    }
    reach += (loops[i].extent - 1) * loops[i].dst_stride;
  }
  return true;
}

}  // namespace tcopy
