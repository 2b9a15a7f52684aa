#include "cpu/batch/mover.h"

namespace tcopy::cpu {

BatchPlan::BatchPlan(const Work& work, const Mode& mode, const Box& fixed,
                     const Motion& motion)
    : work_(work), motion_(motion) {
  if (std::optional<Nest> nest = shared_nest(work.copy, fixed, motion)) {
    pipeline_.emplace(nest->loops, mode);
    src_ = work.src + nest->src_offset * size_of(mode.from);
    dst_ = work.dst + nest->dst_offset * size_of(mode.to);
    for (const Pair& pair : work.copy.pairs) {
      full_counts_.push_back(pair.bound());
    }
  }
}

void BatchPlan::move(const Scanner& scanner, i64 count) const {
  Bases bases{.src = src_,
              .dst = dst_,
              .src_offsets = scanner.src,
              .dst_offsets = scanner.dst,
              .count = count,
              .scattered = true};
  if (count > 0 && scanner.ragged() >= 0) {
    bases.lengths = scanner.sizes;
    pipeline_->run_ragged(bases, full_counts_, scanner.ragged());
  } else if (count > 0) {
    pipeline_->run(bases, full_counts_.begin());
  }
}

void BatchPlan::move(const Box& box, int threads) const {
  const Copy& copy = work_.copy;
  i64 src = 0, dst = 0;
  for (int p : motion_.moving) {
    src += copy.pairs[p].src.offset_of(box.src[p]);
    dst += copy.pairs[p].dst.offset_of(box.dst[p]);
  }
  pipeline_->run(src_ + src * size_of(copy.src.type),
                 dst_ + dst * size_of(copy.dst.type), box.count,
                 threads > 1 && is_injective(copy) ? threads : 1);
}

Mover::Mover(const Work& work, const Mode& mode, const BatchPlan& plan,
             const Placer& placer)
    : placed_(work.of(placer.copy())),
      plan_(plan),
      bends_(bends(work.copy)),
      copier_(placed_, bends_ ? mode.in_pieces() : mode) {
  if (bends_ && plan.is_shared() && Pieces::suits(work.copy)) {
    pieces_ = std::make_unique<Pieces>(work, placer.copy(), mode, plan.motion());
  }
}

void Mover::move(const Box& box, int threads) {
  if (!bends_ && plan_.is_shared()) {
    plan_.move(box, threads);
  } else if (!pieces_ || threads > 1 || !pieces_->move(box)) {
    flush();
    copier_.move(box, threads);
  }
}

}  // namespace tcopy::cpu
