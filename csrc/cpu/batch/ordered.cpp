#include "cpu/batch/ordered.h"

#include "cpu/batch/batch.h"

namespace tcopy::cpu {
namespace {

// Regions go last first. Each takes the cells that no later one has, and moves whole if
// it gets them all, or else run by run.
class Claimant {
 public:
  Claimant(const Work& work, Bitmap& taken)
      : copy_(work.copy),
        taken_(taken),
        grid_(ownership_grid(copy_)),
        placer_(copy_, work.tables),
        box_(placer_.box()),
        mode_(work.mode(region_bound(copy_))),
        copier_(work, mode_) {
    Motion motion = motion_of(copy_);
    for (int p : copy_.reshape ? Inline<int, kMaxPairs>() : grid_.pairs) {
      motion.resize(p);
    }
    if (placer_.fixed() < Placer::kEmpty) {
      plan_.emplace(work, mode_, box_, motion);
    }
  }

  std::optional<Fault> run() {
    std::optional<Fault> fault;
    for (i64 region = copy_.regions - 1; region >= 0; --region) {
      const Placer::Outcome outcome = placer_.place(region);
      if (outcome == Placer::kFaulty) {
        fault = placer_.fault();
      } else if (outcome != Placer::kEmpty) {
        take_region();
      }
    }
    Pipeline::finish();
    return fault;
  }

 private:
  void take_region() {
    bool any_free = false, any_taken = false;
    each_run(0, 0,
             [&](i64 cell, i64) { (taken_.has(cell) ? any_taken : any_free) = true; });
    if (!any_taken) {
      plan_->move(box_, copier_, 1);
    }
    if (!any_free) {
      return;
    }
    i64 rank = 0;
    each_run(0, 0, [&](i64 cell, i64 length) {
      if (!taken_.touch<true>(cell, length) && any_taken) {
        copy_.reshape ? copier_.move_ranks(whole_, rank, rank + length)
                      : plan_->move(box_, copier_, 1);
      }
      rank += length;
    });
  }

  // Calls visit(lowest cell, length) for each run of cells that are all taken or all
  // free, in the region's order, with the box narrowed to that run.
  template <typename Visit>
  void each_run(int depth, i64 cell, Visit visit, i64 length = 1) {
    if (depth == 0 && copy_.reshape) {
      whole_ = box_;
    }
    if (depth == grid_.pairs.size()) {
      return visit(cell, length);
    }
    const int p = grid_.pairs[depth];
    const i64 count = box_.count[p], src = box_.src[p], dst = box_.dst[p];
    const i64 src_pace = copy_.pairs[p].src.pace(),
              dst_pace = copy_.pairs[p].dst.pace();
    const bool is_row = depth + 1 == grid_.pairs.size() && src_pace == 1;
    for (i64 k = 0; k < count; k += box_.count[p]) {
      box_.src[p] = src + k * src_pace;
      box_.dst[p] = dst + k * dst_pace;
      const i64 start = cell + box_.src[p] * grid_.strides[p];
      box_.count[p] = is_row ? taken_.run(start, count - k) : 1;
      each_run(depth + 1, start, visit, box_.count[p]);
    }
    box_.count[p] = count, box_.src[p] = src, box_.dst[p] = dst;
  }

  const Copy& copy_;
  Bitmap& taken_;
  const Grid grid_;
  Placer placer_;
  Box& box_;
  Box whole_;
  const Mode mode_;
  RegionCopier copier_;
  std::optional<BatchPlan> plan_;
};

}  // namespace

std::optional<Fault> run_sliding(const Work& work) {
  const std::optional<Nest> nest = lone_nest(work.copy, work.tables);
  if (!nest) {
    return run_regions(work);
  }
  Mode mode = work.mode(nest->element_count());
  mode.buffered = true;
  const Pipeline pipeline(nest->loops, mode);
  const char* src = work.src + nest->src_offset * size_of(mode.from);
  char* dst = work.dst + nest->dst_offset * size_of(mode.to);
  if (dst < src) {
    pipeline.run(src, dst, nullptr, 1);
  } else {
    pipeline.run_backwards(src, dst);
  }
  return std::nullopt;
}

// A reshape can be cut only by rank, so its runs must span every axis.
Grid ownership_grid(const Copy& copy) {
  return grid_of(copy, &Pair::src, copy.reshape);
}

std::optional<Fault> run_last_only(const Work& work, Bitmap& taken) {
  return Claimant(work, taken).run();
}

}  // namespace tcopy::cpu
