// A region that lowers to several nests is cut into cache-sized blocks first. Its nests
// interleave in memory, and this way each cache line is still fetched once.
//
// A reshape whose rows are short and do not divide would lower to a nest for every few
// elements. Each of its blocks goes through a buffer instead, in row-major order, which
// divides everything.

#include "cpu/nest/region.h"

#include <bit>
#include <utility>

#include "cpu/system/threads.h"

namespace tcopy::cpu {
namespace {

constexpr size_t kMostPipelines = 256;

// About how far apart in memory `count` neighbouring positions of an axis lie.
double spread(const Axis& axis, i64 count) {
  double span = double(count - 1) * std::abs(double(axis.pace()));
  for (auto [extent, stride] : axis.fragments) {
    if (span < extent) {
      return span * std::abs(stride);
    }
    span /= extent;
  }
  return span * std::abs(axis.stride);
}

// Halves whichever pair spreads furthest until a block is small enough.
Dims block_shape(const Copy& copy, const Box& box, i64 budget) {
  Dims shape = to_dims(std::span(box.count, copy.pairs.size()));
  while (capped_product(shape) > budget) {
    int widest = -1;
    double most = -1;
    for (int p = 0; p < shape.size(); ++p) {
      double width =
          spread(copy.pairs[p].src, shape[p]) + spread(copy.pairs[p].dst, shape[p]);
      if (shape[p] > 1 && width > most) {
        widest = p;
        most = width;
      }
    }
    shape[widest] = std::bit_ceil(u64(shape[widest])) / 2;
  }
  return shape;
}

bool is_splintered(const Copy& copy, const Box& box) {
  const i64 sample =
      std::min<i64>(element_count(copy, box), 16 * thresholds.tile_bytes);
  i64 allowed = 8 + sample / 2048;
  lower(copy, box, [&](const Nest&) { return --allowed >= 0; }, 0, sample);
  return allowed < 0;
}

// One half of a reshape, with a row-major buffer in place of a side.
struct Half {
  Half(const Copy& whole, const Box& whole_box, Axis Pair::* side)
      : copy(whole), box(whole_box) {
    const bool gathers = side == &Pair::dst;
    (gathers ? copy.dst : copy.src) = {.type = whole.src.type};
    i64 stride = 1;
    for (int p = copy.pairs.size() - 1; p >= 0; --p) {
      if (Axis& axis = copy.pairs[p].*side; axis.present()) {
        axis = {.step = 1, .extent = box.count[p], .stride = stride};
        (gathers ? box.dst : box.src)[p] = 0;
        stride *= box.count[p];
      }
    }
  }

  Copy copy;
  Box box;
};

}  // namespace

i64 block_elements(const Mode& mode) {
  return 32 * thresholds.tile_bytes / std::max(size_of(mode.from), size_of(mode.to));
}

void RegionCopier::move(const Box& box, int threads) {
  const bool may_meet = threads > 1 && !is_injective(work_.copy);
  threads = may_meet && (work_.copy.dst.aliased || work_.copy.reshape) ? 1 : threads;
  const bool is_small =
      element_count(work_.copy, box) * size_of(mode_.to) <= 32 * thresholds.tile_bytes;
  if (work_.copy.reshape && !splintered_) {
    splintered_ = is_splintered(work_.copy, box);
  }
  if (splintered_.value_or(false)) {
    return move_through_buffer(box, threads);
  }
  if (is_small && threads == 1) {
    return move_ranks(box, 0, kMaxInt);
  }
  if (std::optional<Nest> nest = shared_nest(work_.copy, box, {})) {
    return run(*nest, may_meet ? 1 : threads);
  }
  move_in_blocks(box, threads);
}

void RegionCopier::move_ranks(const Box& box, i64 begin, i64 end) {
  lower(
      work_.copy, box,
      [this](const Nest& nest) {
        run(nest, 1);
        return true;
      },
      begin, end);
}

void RegionCopier::move_through_buffer(const Box& box, int threads) {
  const Half gather(work_.copy, box, &Pair::dst), scatter(work_.copy, box, &Pair::src);
  const i64 elements = element_count(work_.copy, box), size = size_of(mode_.from);
  const i64 budget = std::min(elements, 32 * thresholds.tile_bytes / size),
            blocks = ceil_div(elements, budget);
  parallel_ranges(blocks, threads, [&](int, i64 begin, i64 end) {
    const std::unique_ptr<char[]> buffer(new char[budget * size]);
    Copy in = gather.copy, out = scatter.copy;
    const Work filling{in, {}, work_.src, buffer.get()},
        draining{out, {}, buffer.get(), work_.dst, work_.combine};
    RegionCopier filler(filling, filling.mode(budget)),
        drainer(draining, draining.mode(budget));
    for (i64 block = begin; block < end; ++block) {
      in.dst.offset = out.src.offset = -block * budget;
      filler.move_ranks(gather.box, block * budget, (block + 1) * budget);
      drainer.move_ranks(scatter.box, block * budget, (block + 1) * budget);
    }
    Pipeline::finish();
  });
}

void RegionCopier::move_in_blocks(const Box& box, int threads) {
  const Copy& copy = work_.copy;
  const i64 budget = block_elements(mode_);
  const Dims shape = copy.reshape ? Dims() : block_shape(copy, box, budget);
  i64 blocks = copy.reshape ? ceil_div(element_count(copy, box), budget) : 1;
  // Blocks that may write to one place follow each other, as a group for one thread.
  Inline<int, kMaxPairs> order;
  i64 group = 1;
  for (bool repeats : {true, false}) {
    for (int p = shape.size() - 1; p >= 0; --p) {
      if (copy.pairs[p].repeats() == repeats) {
        order.push_back(p);
        blocks = capped_product(blocks, ceil_div(box.count[p], shape[p]));
      }
    }
    group = repeats && !copy.reshape ? blocks : group;
  }
  const Mode mode = work_.mode(std::min<double>(mode_.elements, budget)).in_pieces();
  // Each part builds its own pipelines, which takes many blocks to repay.
  const i64 parts =
      std::min(blocks / group,
               std::clamp<i64>(blocks / 64, threads, threads == 1 ? 1 : 4 * threads));
  parallel_ranges(blocks / group, parts, threads, [&](int, i64 begin, i64 end) {
    RegionCopier copier(work_, mode);
    for (i64 block = begin * group; block < end * group; ++block) {
      if (copy.reshape) {
        copier.move_ranks(box, block * budget, (block + 1) * budget);
        continue;
      }
      Box piece;
      i64 rest = block;
      for (int p : order) {
        i64 across = ceil_div(box.count[p], shape[p]), first = rest % across * shape[p];
        rest /= across;
        piece.count[p] = std::min(shape[p], box.count[p] - first);
        piece.src[p] = box.src[p] + first * copy.pairs[p].src.pace();
        piece.dst[p] = box.dst[p] + first * copy.pairs[p].dst.pace();
      }
      copier.move_ranks(piece, 0, kMaxInt);
    }
    Pipeline::finish();
  });
}

void RegionCopier::run(Nest nest, int threads) {
  simplify(nest);
  const char* src = work_.src + nest.src_offset * size_of(mode_.from);
  char* dst = work_.dst + nest.dst_offset * size_of(mode_.to);
  // Single loops of similar length share one pipeline, with a variable extent.
  i64 count = 0;
  if (nest.loops.size() == 1 && !recent_.empty()) {
    Loop& loop = nest.loops[0];
    count = std::exchange(loop.extent, std::bit_ceil(u64(loop.extent)));
    loop.variable = 0;
  }
  // Nests recur in the order in which they first came.
  const auto guess = recent_.begin() + latest_;
  auto found = std::ranges::find(guess, recent_.end(), nest.loops, &Pipeline::loops);
  if (found == recent_.end() &&
      (found = std::ranges::find(recent_.begin(), guess, nest.loops,
                                 &Pipeline::loops)) == guess) {
    if (recent_.size() == kMostPipelines) {
      recent_.clear();
    }
    found =
        recent_.insert(recent_.end(), std::make_unique<Pipeline>(nest.loops, mode_));
  }
  latest_ = found - recent_.begin();
  (*found)->run(src, dst, &count, threads);
}

}  // namespace tcopy::cpu
