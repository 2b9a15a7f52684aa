#include "cpu/batch/ordered.h"

#include "cpu/batch/batch.h"
#include "cpu/batch/mover.h"

namespace tcopy::cpu {
namespace {

// Regions go last first. Each moves the runs of cells that no later one has taken, and
// rows that have the same runs move together.
class Claimant {
 public:
  Claimant(const Work& work, Bitmap& taken)
      : placer_(work.copy, work.tables),
        copy_(placer_.copy()),
        taken_(taken),
        grid_(ownership_grid(work.copy)),
        box_(placer_.box()) {
    const Mode mode = work.mode(region_bound(work.copy));
    Motion motion = motion_of(work.copy);
    for (int p : copy_.reshape ? Inline<int, kMaxPairs>() : grid_.pairs) {
      motion.resize(p);
    }
    if (placer_.fixed() < Placer::kEmpty) {
      mover_.emplace(work, mode, plan_.emplace(work, mode, box_, motion), placer_);
    }
  }

  std::optional<Fault> run() {
    std::optional<Fault> fault;
    for (i64 region = copy_.regions - 1; region >= 0; --region) {
      const Placer::Outcome outcome = placer_.place(region);
      if (outcome == Placer::kFaulty) {
        fault = placer_.fault();
      } else if (outcome != Placer::kEmpty) {
        rank_ = 0;
        if (copy_.reshape) {
          whole_ = box_;
        }
        grid_.pairs.empty() ? take_run(0, 1, 1, 0) : take(0, 0, 1, 0);
      }
    }
    if (mover_) {
      mover_->flush();
    }
    return fault;
  }

 private:
  // Walks one axis of the grid, with the box narrowed to where it is. The axis before
  // it has `rows` alike, `pitch` cells apart.
  void take(int depth, i64 cell, i64 rows, i64 pitch) {
    const int p = grid_.pairs[depth], last = grid_.pairs.back();
    const Pair& pair = copy_.pairs[p];
    const i64 count = box_.count[p], src = box_.src[p], dst = box_.dst[p];
    const i64 pace = pair.src.pace(), stride = grid_.strides[p];
    const i64 length = box_.count[last];
    const auto [row_index, row_pace, in_line] =
        copy_.pairs[last].src.piece_of(box_.src[last], length);
    const bool has_runs =
        in_line == length && (row_pace == 1 || (row_pace == -1 && !copy_.reshape));
    const bool turns = p == last && has_runs && pace < 0;  // runs go up the cells
    for (i64 done = 0, n; done < count; done += n) {
      const Piece piece = pair.src.piece_of(
          src + (turns ? count - 1 - done : done) * pace, turns ? 1 : count - done);
      const i64 start = cell + piece.index * stride;
      n = p == last && has_runs ? taken_.run(start, count - done) : 1;
      if (depth + 2 == grid_.pairs.size() && has_runs && !copy_.reshape) {
        const i64 row = start + row_index - (row_pace < 0) * (length - 1);
        while (n < piece.count && taken_.same(row, row + n * pace * stride, length)) {
          ++n;
        }
      }
      const i64 k = turns ? count - done - n : done;
      box_.count[p] = n, box_.src[p] = src + k * pace,
      box_.dst[p] = dst + k * pair.dst.pace();
      p == last ? take_run(start, n, rows, pitch)
                : take(depth + 1, start, n, n > 1 ? pace * stride : 0);
    }
    box_.count[p] = count, box_.src[p] = src, box_.dst[p] = dst;
  }

  void take_run(i64 cell, i64 length, i64 rows, i64 pitch) {
    if (!taken_.has(cell)) {
      copy_.reshape ? mover_->copier().move_ranks(whole_, rank_, rank_ + length)
                    : mover_->move(box_, 1);
      for (i64 row = 0; row < rows; ++row) {
        taken_.touch<true>(cell + row * pitch, length);
      }
    }
    rank_ += length;
  }

  Placer placer_;
  const Copy& copy_;
  Bitmap& taken_;
  const Grid grid_;
  Box& box_;
  Box whole_;  // of a reshape, which moves by rank
  i64 rank_ = 0;
  std::optional<BatchPlan> plan_;
  std::optional<Mover> mover_;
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
  dst < src ? pipeline.run(src, dst, nullptr, 1) : pipeline.run_backwards(src, dst);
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
