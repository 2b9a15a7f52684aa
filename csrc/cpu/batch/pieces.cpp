#include "cpu/batch/pieces.h"

#include "cpu/system/threads.h"

namespace tcopy::cpu {
namespace {

constexpr size_t kMostVariants = 512;

bool is_cut(const Pair& pair) {
  return pair.bends() && pair.bound() > 1;
}

bool has_many_laps(const Axis& axis, i64 count) {
  return axis.folds() && axis.boundary != kEdge &&
         count * std::abs(axis.step) > 4 * axis.extent;
}

}  // namespace

bool Pieces::suits(const Copy& copy) {
  return !copy.reshape && std::ranges::count_if(copy.pairs, is_cut) <= kMostBent;
}

size_t Pieces::Hash::operator()(const Strides& strides) const {
  u64 hash = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    hash += strides[i] * (0x9e3779b97f4a7c15 >> 3 * i | 1);
  }
  return hash ^ hash >> 32;
}

Pieces::Pieces(const Work& work, const Copy& placed, const Mode& mode,
               const Motion& motion)
    : work_(work),
      placed_(placed),
      mode_(mode.in_pieces()),
      motion_(motion),
      src_size_(size_of(mode.from)),
      dst_size_(size_of(mode.to)),
      counts_(to_dims(std::vector<i64>(placed.pairs.size()))) {
  for (int p : motion.moving) {
    is_cut(work.copy.pairs[p]) ? bent_.push_back(p) : straight_.push_back(p);
  }
}

bool Pieces::move(const Box& box) {
  if (element_count(placed_, box) > block_elements(mode_)) {
    return false;
  }
  for (int p : bent_) {
    const Pair& pair = placed_.pairs[p];
    if (has_many_laps(pair.src, box.count[p]) ||
        has_many_laps(pair.dst, box.count[p])) {
      return false;
    }
  }
  i64 src = 0, dst = 0;
  for (int p : straight_) {
    src += placed_.pairs[p].src.offset_of(box.src[p]);
    dst += placed_.pairs[p].dst.offset_of(box.dst[p]);
    counts_[p] = box.count[p];
  }
  cut(box, 0, src, dst);
  return true;
}

void Pieces::cut(const Box& box, int depth, i64 src, i64 dst) {
  if (depth == bent_.size()) {
    return emit(box, src, dst);
  }
  const int p = bent_[depth];
  const Axis &from = placed_.pairs[p].src, &to = placed_.pairs[p].dst;
  for (i64 done = 0, count = box.count[p]; done < count; done += counts_[p]) {
    Piece a = from.piece_of(box.src[p] + done * from.pace(), count - done);
    Piece b = to.piece_of(box.dst[p] + done * to.pace(), a.count);
    if (b.count == 1 && std::max(magnitude(a.pace), magnitude(b.pace)) > 1) {
      a.pace = b.pace = 1;  // a step that is never taken may be any number
    } else if (b.pace < 0) {
      a = {a.index + (b.count - 1) * a.pace, -a.pace, b.count};
      b = {b.index + (b.count - 1) * b.pace, -b.pace, b.count};
    }
    counts_[p] = b.count;
    strides_[2 * depth] = a.pace * from.stride;
    strides_[2 * depth + 1] = b.pace * to.stride;
    cut(box, depth + 1, src + a.index * from.stride, dst + b.index * to.stride);
  }
}

void Pieces::emit(const Box& box, i64 src, i64 dst) {
  if (!latest_ || latest_->strides != strides_) {
    flush();
    latest_ = &variant_for(box);
  }
  src_offsets_[queued_] = (src + latest_->src_offset) * src_size_;
  dst_offsets_[queued_] = (dst + latest_->dst_offset) * dst_size_;
  if (motion_.resized.size() != 1) {
    return latest_->pipeline.run({work_.src, work_.dst, src_offsets_, dst_offsets_, 1},
                                 counts_.begin());
  }
  lengths_[queued_] = counts_[motion_.resized[0]];
  if (++queued_ == kQueue) {
    flush();
  }
}

void Pieces::flush() {
  if (queued_ > 0) {
    Bases bases{work_.src, work_.dst, src_offsets_, dst_offsets_, queued_};
    bases.lengths = lengths_;
    latest_->pipeline.run_ragged(bases, counts_, motion_.resized[0]);
    queued_ = 0;
  }
}

const Pieces::Variant& Pieces::variant_for(const Box& box) {
  if (variants_.size() > kMostVariants) {
    variants_.clear();
  }
  std::unique_ptr<Variant>& variant = variants_[strides_];
  if (variant) {
    return *variant;
  }
  if (!loops_) {
    loops_ = shared_loops(work_.copy, box, motion_);
  }
  Nest nest = *loops_;
  for (Loop& loop : nest.loops) {
    if (const int depth = std::ranges::find(bent_, loop.variable) - bent_.begin();
        depth < bent_.size()) {
      loop.src_stride = strides_[2 * depth];
      loop.dst_stride = strides_[2 * depth + 1];
    }
  }
  simplify(nest);
  variant.reset(
      new Variant{strides_, nest.src_offset, nest.dst_offset, {nest.loops, mode_}});
  return *variant;
}

}  // namespace tcopy::cpu
