#include "cpu/batch/mover.h"

namespace tcopy::cpu {
namespace {

constexpr i64 kRowsAtOnce = 16;

// Whether regions lie side by side within each turn of their outermost loop, and hold
// less than a cache line there. They are single positions on the axes that move, so two
// can meet only in the same turn.
bool are_columns(const Copy& copy, const Motion& motion, const Nest& nest,
                 const Mode& mode) {
  if (nest.loops.empty() || nest.loops[0].extent <= kRowsAtOnce || copy.regions < 16 ||
      copy.reshape || !is_injective(copy)) {
    return false;
  }
  const Loop& rows = nest.loops[0];
  const i64 size = std::max(size_of(mode.from), size_of(mode.to));
  return nest.element_count() / rows.extent * size < kLineBytes &&
         std::ranges::all_of(
             motion.moving,
             [&](int p) {
               const Pair& pair = copy.pairs[p];
               return pair.size.is(1) &&
                      magnitude(pair.src.stride) < magnitude(rows.src_stride) &&
                      magnitude(pair.dst.stride) < rows.dst_stride;
             });
}

}  // namespace

BatchPlan::BatchPlan(const Work& work, const Mode& mode, const Box& fixed,
                     const Motion& motion, int owned)
    : work_(work), motion_(motion), ring_(ring_of(work.copy)) {
  ring_ = ring_.pair == owned ? Ring() : ring_;
  if (std::optional<Nest> nest = shared_nest(work.copy, fixed, motion)) {
    pipeline_.emplace(nest->loops, mode);
    src_ = work.src + nest->src_offset * size_of(mode.from);
    dst_ = work.dst + nest->dst_offset * size_of(mode.to);
    for (const Pair& pair : work.copy.pairs) {
      full_counts_.push_back(pair.bound());
    }
    if (are_columns(work.copy, motion, *nest, mode)) {
      rows_ = nest->loops[0];
      nest->loops[0].extent = kRowsAtOnce;
      nest->loops[0].variable = full_counts_.size();
      row_pipeline_.emplace(nest->loops, mode);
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
  if (ring_.axis) {
    move_around_ring(scanner, count);
  } else if (scanner.ragged() >= 0) {
    bases.lengths = scanner.sizes;
    pipeline_->run_ragged(bases, full_counts_, scanner.ragged());
  } else if (row_pipeline_) {
    Dims counts = full_counts_;
    counts.push_back(0);
    for (i64 row = 0; row < rows_.extent; row += kRowsAtOnce) {
      counts.back() = std::min(kRowsAtOnce, rows_.extent - row);
      bases.src = src_ + row * rows_.src_stride * size_of(work_.copy.src.type);
      bases.dst = dst_ + row * rows_.dst_stride * size_of(work_.copy.dst.type);
      row_pipeline_->run(bases, counts.begin());
    }
  } else {
    pipeline_->run(bases, full_counts_.begin());
  }
}

// Each region is the part up to the ring's end, and then the part from its start.
void BatchPlan::move_around_ring(const Scanner& scanner, i64 count) const {
  const Copy& copy = work_.copy;
  const Pair& pair = copy.pairs[ring_.pair];
  const i64 size = pair.size.number, extent = ring_.axis->extent;
  const i64 src_pace = pair.src.pace() * pair.src.stride * size_of(copy.src.type),
            dst_pace = pair.dst.pace() * pair.dst.stride * size_of(copy.dst.type);
  const i64 src_lap = ring_.axis == &pair.src ? extent : 0, dst_lap = extent - src_lap;
  i64 src[2 * kStrip], dst[2 * kStrip], lengths[2 * kStrip], parts = 0;
  for (i64 i = 0; i < count; ++i) {
    const i64 first = std::min(size, extent - scanner.sizes[i]);
    src[parts] = scanner.src[i];
    dst[parts] = scanner.dst[i];
    lengths[parts] = first;
    src[parts + 1] = scanner.src[i] + (first - src_lap) * src_pace;
    dst[parts + 1] = scanner.dst[i] + (first - dst_lap) * dst_pace;
    lengths[parts + 1] = size - first;
    parts += 1 + (first < size);
  }
  Bases bases{src_, dst_, src, dst, parts};
  bases.lengths = lengths;
  pipeline_->run_ragged(bases, full_counts_, ring_.pair);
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
