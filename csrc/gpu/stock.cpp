// Names, buffer indices and grids follow mlx/backend/metal/kernels/copy.h.

#include "gpu/stock.h"

#include "plan/message.h"

namespace tcopy::gpu {
namespace {

Launch begin_launch(const StockCopy& copy, const std::string& prefix,
                    std::array<u64, 3> threads) {
  Launch launch{
      .stock = text(prefix, "_copy", kTypeNames[copy.from], kTypeNames[copy.to]),
      .threads = threads};
  launch.arguments = {{0,
                       Argument::kInput,
                       {copy.src_buffer, copy.nest.src_offset * size_of(copy.from)}},
                      {1,
                       Argument::kOutput,
                       {copy.dst_buffer, copy.nest.dst_offset * size_of(copy.to)}}};
  u64 room = kGroupThreads;
  for (int d = 0; d < 3; ++d) {
    launch.group[d] = std::min(room, threads[d]);
    room /= launch.group[d];
  }
  return launch;
}

// copy_s and copy_v: a contiguous destination from one element or a contiguous source.
std::optional<Launch> flat_launch(StockCopy copy, i64 count, bool scalar) {
  const char* family = scalar ? "s" : "v";
  if (count <= limits.narrow_elements) {
    i64 each = count >= limits.many_elements ? 8 / size_of(copy.to) : 1;
    Launch launch = begin_launch(copy, text(family, each > 1 ? "n" : ""),
                                 {u64(ceil_div(count, each)), 1, 1});
    u32 size = count;
    launch.arguments.push_back(bytes_argument(2, &size));
    return launch;
  }
  // The 2-D forms ignore threads past the end only where each takes several elements.
  if (size_of(copy.to) == 8) {
    if (scalar || copy.from != copy.to) {
      return std::nullopt;
    }
    copy.from = copy.to = kUint32;
    copy.nest.src_offset *= 2;
    copy.nest.dst_offset *= 2;
    count *= 2;
  }
  const i64 width = limits.grid_side;
  Launch launch = begin_launch(
      copy, text(family, "2"),
      {u64(width), u64(ceil_div(count, width * (8 / size_of(copy.to)))), 1});
  launch.arguments.push_back(bytes_argument(2, &count));
  return launch;
}

// copy_g, copy_gg and their fixed-rank forms. Leaves the shape to the caller.
std::optional<Launch> strided_launch(const StockCopy& copy, bool both, bool any_rank,
                                     const char* suffix, std::vector<i32>& shape) {
  std::vector<i64> src_strides, dst_strides;
  i64 sides[3] = {1, 1, 1};
  const i32 rank = copy.nest.loops.size();
  for (const Loop& loop : copy.nest.loops) {
    int side = std::min<int>(rank - 1 - shape.size(), 2);
    sides[side] = capped_product(sides[side], loop.extent);
    shape.push_back(loop.extent);
    src_strides.push_back(loop.src_stride);
    dst_strides.push_back(loop.dst_stride);
  }
  // The margin keeps the kernels' own `int` arithmetic from overflowing.
  if (std::ranges::max(sides) > kMaxInt32 - 8) {
    return std::nullopt;
  }
  const i64 each = !any_rank ? 1 : copy.large ? 4 : 2;
  Launch launch =
      begin_launch(copy,
                   text(both ? "gg" : "g", any_rank ? text("n", each) : text(rank),
                        copy.large ? "large" : "", suffix),
                   {u64(ceil_div(sides[0], each)), u64(sides[1]), u64(sides[2])});
  launch.arguments.push_back(bytes_argument(3, src_strides.data(), rank));
  if (both) {
    launch.arguments.push_back(bytes_argument(4, dst_strides.data(), rank));
  }
  if (any_rank) {
    launch.arguments.push_back(bytes_argument(5, &rank));
  }
  return launch;
}

}  // namespace

i64 widen(StockCopy& copy, i64 pitch) {
  if (copy.from != copy.to) {
    return 1;
  }
  Nest& nest = copy.nest;
  int size = size_of(copy.to);
  i64 factor = 1;
  if (!nest.loops.empty() && nest.loops.back().src_stride == 1 &&
      nest.loops.back().dst_stride == 1) {
    Loop row = nest.loops.back();
    nest.loops.pop_back();
    i64 bits = pitch | row.extent | nest.src_offset | nest.dst_offset | 8 / size;
    for (const Loop& loop : nest.loops) {
      bits |= loop.src_stride | loop.dst_stride;
    }
    factor = bits & -bits;
    for (Loop& loop : nest.loops) {
      loop.src_stride /= factor;
      loop.dst_stride /= factor;
    }
    nest.src_offset /= factor;
    nest.dst_offset /= factor;
    if ((row.extent /= factor) > 1) {
      nest.loops.push_back(row);
    }
  }
  // Integers keep every bit of a NaN.
  copy.from = copy.to = unsigned_of(size * factor);
  return factor;
}

std::optional<Launch> stock_launch(StockCopy copy) {
  widen(copy, 0);
  const Loops& loops = copy.nest.loops;
  bool dense = true;
  i64 count = 1;
  for (int i = loops.size() - 1; i >= 0; count *= loops[i--].extent) {
    dense &= loops[i].dst_stride == count;
  }
  if (dense &&
      (loops.empty() || (loops.size() == 1 && u64(loops[0].src_stride) <= 1))) {
    return flat_launch(copy, count, !loops.empty() && loops[0].src_stride == 0);
  }
  if (!dense && copy.from != copy.to) {
    return std::nullopt;
  }
  std::vector<i32> shape;
  std::optional<Launch> launch =
      strided_launch(copy, !dense, loops.size() > 3, "", shape);
  if (launch && loops.size() > 3) {
    launch->arguments.push_back(bytes_argument(2, shape.data(), shape.size()));
  }
  return launch;
}

std::optional<Launch> dynamic_launch(StockCopy copy, int record_buffer,
                                     i64 record_words, std::vector<i32>& shape) {
  Loops& loops = copy.nest.loops;
  while (loops.size() < 2) {
    loops.push_back({1, 0, 0});
    std::rotate(loops.begin(), loops.end() - 1, loops.end());
  }
  std::optional<Launch> launch = strided_launch(copy, true, true, "_dynamic", shape);
  if (launch) {
    for (auto [index, word] :
         {std::pair<int, i64>{2, record_words}, {6, kRecordSrc}, {7, kRecordDst}}) {
      launch->arguments.push_back({index, Argument::kInput, {record_buffer, word * 8}});
    }
  }
  return launch;
}

}  // namespace tcopy::gpu
