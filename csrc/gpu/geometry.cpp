#include "gpu/geometry.h"

#include <bit>

#include "plan/message.h"

namespace tcopy::gpu {
namespace {

static_assert(std::max({sizeof(NestParams), sizeof(AxesParams),
                        sizeof(LocateParams)}) <= 4000);

constexpr i64 kShortestTileSide = 12;

// Gives each side of a part that bends a slot.
void add_bends(Geometry& geometry, const Pair& pair, RecordPart& part, int& slots) {
  for (auto [axis, bend] : {std::pair(&pair.src, &part.src), {&pair.dst, &part.dst}}) {
    if (axis->bends()) {
      *bend = {i8(slots++), i8(axis->fold())};
      geometry.bends = true;
    }
  }
}

void finish(Geometry& geometry, const Copy& copy, i64 region_items, int slots) {
  geometry.most_items = capped_product(region_items, copy.regions);
  geometry.regions.count = copy.regions;
  geometry.regions.items = geometry.most_items;
  geometry.regions.each = divisor(region_items);
  geometry.regions.record_words = varies(copy) ? kRecordSlots + slots * kSlotWords : 0;
}

// Moves the source's contiguous loop second last, if that makes a transpose.
bool arrange_tiles(Loops& loops) {
  Loop& inner = loops.back();
  Loop* across = std::ranges::find(loops, 1, &Loop::src_stride);
  if (across >= &inner || inner.dst_stride != 1 || inner.src_stride == 0 ||
      std::min(inner.extent, across->extent) < kShortestTileSide) {
    return false;
  }
  std::rotate(across, across + 1, &inner);
  return true;
}

}  // namespace

Divisor divisor(i64 value) {
  if (value > kMaxInt32) {
    return {value, 0, 0};
  }
  u32 shift = 31 + std::bit_width(u64(value - 1));
  return {value, u32(((u64(1) << shift) + value - 1) / value), shift};
}

void require(bool fits, const Copy& copy) {
  if (!fits) {
    refuse(copy.function, "The regions have too many long axes for the GPU: at most ",
           kGpuAxes, " on a tiled or reshaped side. Merge some, or use stream=mx.cpu.");
  }
}

Digits add_digits(const Copy& copy, const Axis& axis, Digit* table, int& used) {
  require(used + axis.fragments.size() <= kGpuDigits, copy);
  Digits digits{axis.stride, used, i32(axis.fragments.size())};
  for (auto [extent, stride] : axis.fragments) {
    table[used++] = {divisor(extent), stride};
  }
  return digits;
}

Launch launch_of(Program program, i64 groups, std::vector<Argument> arguments) {
  if (program.kernel != Program::kScan) {
    groups = std::min(groups, limits.grid_side);
  }
  return {.program = program,
          .arguments = std::move(arguments),
          .threads = {u64(groups) * kGroupThreads, 1, 1},
          .group = {kGroupThreads, 1, 1}};
}

Geometry nest_geometry(const Copy& copy, const Motion& motion, Nest nest,
                       bool may_tile) {
  Loops& loops = nest.loops;
  if (loops.empty()) {
    loops.push_back({1, 1, 1});
  }
  require(loops.size() <= kGpuLoops, copy);
  const bool tiles = may_tile && motion.resized.empty() && arrange_tiles(loops);
  const Loop inner = loops.back();
  Geometry geometry{tiles ? Program::kTiles : Program::kRows};
  Regions& regions = geometry.regions;
  regions.src_offset = nest.src_offset;
  regions.dst_offset = nest.dst_offset;
  for (int p : motion.resized) {
    const Pair& pair = copy.pairs[p];
    regions.scanned |= !pair.size.is(pair.bound() * pair.granule);
  }

  // The low bits that the start of a row can have, on each side.
  i64 src_bits = nest.src_offset, dst_bits = nest.dst_offset;
  for (int i = 0; i < loops.size(); ++i) {
    src_bits |= tiles && i == loops.size() - 2 ? 0 : loops[i].src_stride;
    dst_bits |= i == loops.size() - 1 ? 0 : loops[i].dst_stride;
  }
  for (int p : motion.moving) {
    const Axis& axis = copy.pairs[p].dst;
    dst_bits |= axis.fragments.empty() ? axis.stride : 1;
  }

  NestParams& params = geometry.nest;
  geometry.sums = inner.dst_stride == 0 &&
                  (inner.fixed() || !copy.pairs[inner.variable].dst.bends());
  i64 lanes = 16 / std::max(size_of(copy.src.type), size_of(copy.dst.type));
  if (tiles) {
    // Single elements still coalesce, which lanes that are loaded one by one would not.
    lanes = i64(1) << std::countr_zero(u64(src_bits | dst_bits | lanes));
  }
  geometry.lanes = inner.dst_stride == 1
                       ? std::min<i64>(lanes, std::bit_ceil(u64(inner.extent)))
                       : 1;
  const i64 item_length = tiles ? kTileSide / (size_of(copy.dst.type) == 8 ? 2 : 1)
                          : geometry.sums ? i64(kSumChunk)
                                          : geometry.lanes;
  bool shifts =
      !tiles && dst_bits % geometry.lanes != 0 && inner.extent >= 4 * geometry.lanes;
  params.pad = shifts ? geometry.lanes - 1 : 0;
  params.length = inner.extent;
  params.height = tiles ? loops[loops.size() - 2].extent : 0;
  params.rank = loops.size();

  for (int p : motion.moving) {
    geometry.parts.push_back({p});
  }
  i64 region_items = 1;
  int slots = 0;
  for (int i = 0; i < loops.size(); ++i) {
    const Loop& loop = loops[i];
    const bool chunked = i >= loops.size() - 1 - tiles;
    const i64 pad = chunked ? params.pad : 0, chunk = chunked ? item_length : 1;
    const i64 items = ceil_div(loop.extent + pad, chunk);
    RecordPart part{loop.variable, true, -1, loop.unit, pad, chunk};
    region_items = capped_product(region_items, items);
    if (loop.fixed()) {
      geometry.fixed_items = capped_product(geometry.fixed_items, items);
    } else {
      part.slot = slots++;
      add_bends(geometry, copy.pairs[loop.variable], part, slots);
      *std::ranges::find(geometry.parts, loop.variable, &RecordPart::pair) = part;
    }
    params.loops[i] = {divisor(items), loop.src_stride, loop.dst_stride, loop.unit,
                       part.slot,      part.src,        part.dst};
  }
  finish(geometry, copy, region_items, slots);
  return geometry;
}

Geometry axes_geometry(const Copy& copy, const Motion& motion, const Box& fixed,
                       i64 src_offset, i64 dst_offset) {
  Geometry geometry{Program::kAxes};
  AxesParams& params = geometry.axes;
  geometry.regions.src_offset = src_offset;
  geometry.regions.dst_offset = dst_offset;
  geometry.regions.scanned = !motion.resized.empty();
  i64 region_items = 1;
  int slots = 0, digits = 0;
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    const Pair& pair = copy.pairs[p];
    const i64 count = pair.varies() ? pair.bound() : fixed.count[p];
    const int slot = pair.varies() && count > 1 ? slots++ : -1;
    const bool resized = std::ranges::count(motion.resized, p);
    RecordPart part{p, slot < 0, slot, resized};
    if (slot >= 0) {
      add_bends(geometry, pair, part, slots);
    }
    if (pair.varies()) {
      geometry.parts.push_back(part);
    }
    if (!copy.reshape || pair.dst.present()) {
      region_items = capped_product(region_items, count);
      geometry.fixed_items = capped_product(geometry.fixed_items, resized ? 1 : count);
    }
    auto add = [&](GpuSide& side, const Axis& axis, Bend bend, i64 start, i64& offset) {
      if (count == 1) {
        offset += pair.varies() ? 0 : axis.offset_of(start);
      } else if (!copy.reshape || axis.present()) {
        require(side.rank < kGpuAxes, copy);
        side.slots[side.rank] = slot;
        side.bends[side.rank] = bend;
        side.axes[side.rank++] = {divisor(count), start, axis.pace(),
                                  add_digits(copy, axis, params.digits, digits)};
      }
    };
    add(params.src, pair.src, part.src, fixed.src[p], geometry.regions.src_offset);
    add(params.dst, pair.dst, part.dst, fixed.dst[p], geometry.regions.dst_offset);
  }
  finish(geometry, copy, region_items, slots);
  return geometry;
}

}  // namespace tcopy::gpu
