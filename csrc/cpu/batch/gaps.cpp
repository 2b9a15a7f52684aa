#include "cpu/batch/gaps.h"

#include "cpu/system/threads.h"

namespace tcopy::cpu {
namespace {

Copy blank_of(Copy copy) {
  for (Pair& pair : copy.pairs) {
    pair = {pair.dst.present() ? pair.size : Value{1},
            {},
            pair.dst,
            pair.dst.present() ? pair.granule : 1};
  }
  copy.src = {.type = copy.dst.type};
  copy.reshape = false;
  return copy;
}

// The blank's own, and the pairs on which the copy may keep less than all.
Motion motion_over(const Copy& blank, const Copy& copy) {
  Motion motion = motion_of(blank);
  const Placer placer(copy, {});
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    const Pair& pair = copy.pairs[p];
    if (pair.dst.present() && pair.may_cut() &&
        (pair.varies() || !pair.size.is(pair.bound() * pair.granule) ||
         placer.fixed() != Placer::kWhole)) {
      motion.resize(p);
    }
  }
  return motion;
}

}  // namespace

Gaps::Gaps(const Work& work)
    : blank_(blank_of(work.copy)),
      work_{blank_, {}, work.gaps, work.dst},
      placer_(blank_, {}),
      motion_(motion_over(blank_, work.copy)),
      plan_(work_, work_.mode(region_bound(blank_)).in_pieces(), placer_.box(),
            motion_) {}

// The gaps around a box are two slabs for each axis.
void Gaps::fill(i64 region, const Box* kept, int threads) {
  placer_.place(region);
  Box& box = placer_.box();
  const i64 bytes = element_count(blank_, box) * size_of(blank_.dst.type);
  if (!kept || bytes <= thresholds.tile_bytes / 8) {
    return plan_.move(box, std::min(threads, threads_for(bytes)));
  }
  for (int p : motion_.resized) {
    const i64 begin = kept->dst[p], end = begin + kept->count[p];
    if (kept->count[p] == box.count[p]) {
      continue;
    }
    for (auto [from, to] : {std::pair<i64, i64>{0, begin}, {end, box.count[p]}}) {
      box.dst[p] = from, box.count[p] = to - from;
      if (from < to) {
        plan_.move(box, std::min(threads, threads_for(element_count(blank_, box))));
      }
    }
    box.dst[p] = begin, box.count[p] = end - begin;
  }
  for (int p : motion_.resized) {
    if (!blank_.pairs[p].varies()) {
      box.dst[p] = 0, box.count[p] = blank_.pairs[p].bound();
    }
  }
}

}  // namespace tcopy::cpu
