// A region that lowers to several nests is cut into cache-sized blocks first. Its nests
// interleave in memory, and this way each cache line is still fetched once.

#include "cpu/mover.h"

#include <bit>
#include <utility>

#include "cpu/threads.h"

namespace tcopy::cpu {
namespace {

constexpr size_t kMostPipelines = 96;

// About how far apart in memory `count` neighbouring positions of an axis lie.
double spread(const Axis& axis, i64 count) {
  double span = double(count - 1) * std::abs(double(axis.pace()));
  for (auto [extent, stride] : axis.tiles) {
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

}  // namespace

bool Work::splits() const {
  return !copy.dst.aliased &&
         (copy.reshape || std::ranges::none_of(copy.pairs, [](const Pair& pair) {
            return !pair.dst.present() && !pair.size.is(1);
          }));
}

void Mover::move(const Box& box, int threads) {
  threads = threads > 1 && work_.splits() ? threads : 1;
  if (element_count(work_.copy, box) * size_of(mode_.to) <=
          32 * thresholds().tile_bytes &&
      threads == 1) {
    return lower(work_.copy, box, [this](const Nest& nest) {
      run(nest, 1);
      return true;
    });
  }
  if (std::optional<Nest> nest = shared_nest(work_.copy, box, {})) {
    return run(*nest, threads);
  }
  move_in_blocks(box, threads);
}

void Mover::move_in_blocks(const Box& box, int threads) {
  const Copy& copy = work_.copy;
  const i64 budget =
      32 * thresholds().tile_bytes / std::max(size_of(mode_.from), size_of(mode_.to));
  const Dims shape = copy.reshape ? Dims() : block_shape(copy, box, budget);
  i64 blocks = copy.reshape ? ceil_div(element_count(copy, box), budget) : 1;
  for (int p = 0; p < shape.size(); ++p) {
    blocks *= ceil_div(box.count[p], shape[p]);
  }
  // Pieces share cache lines, which streaming stores would write back in parts.
  const Mode mode = work_.mode(std::min<double>(mode_.elements, budget));
  const i64 parts = std::min<i64>(blocks, threads == 1 ? 1 : 4 * threads);
  parallel_for(parts, threads, [&](i64 part) {
    Mover mover(work_, mode);
    NestSink sink = [&mover](const Nest& nest) {
      mover.run(nest, 1);
      return true;
    };
    for (i64 block = blocks * part / parts; block < blocks * (part + 1) / parts;
         ++block) {
      if (copy.reshape) {
        lower(copy, box, sink, block * budget, (block + 1) * budget);
        continue;
      }
      Box piece;
      for (i64 p = shape.size() - 1, rest = block; p >= 0; --p) {
        i64 across = ceil_div(box.count[p], shape[p]), first = rest % across * shape[p];
        rest /= across;
        piece.count[p] = std::min(shape[p], box.count[p] - first);
        piece.src[p] = box.src[p] + first * copy.pairs[p].src.pace();
        piece.dst[p] = box.dst[p] + first * copy.pairs[p].dst.pace();
      }
      lower(copy, piece, sink);
    }
    Pipeline::finish();
  });
}

void Mover::run(Nest nest, int threads) {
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
  auto found = std::ranges::find(recent_, nest.loops, &Pipeline::loops);
  if (found == recent_.end()) {
    if (recent_.size() == kMostPipelines) {
      recent_.clear();
    }
    found =
        recent_.insert(recent_.end(), std::make_unique<Pipeline>(nest.loops, mode_));
  }
  (*found)->run(src, dst, &count, threads);
}

}  // namespace tcopy::cpu
