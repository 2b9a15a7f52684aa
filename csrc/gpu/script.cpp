// From the steps of a Job to launches:
//
//   host regions    one copy kernel
//   array origins   locate, then one copy kernel for all regions
//   ragged sizes    locate, two scans, then one copy kernel

#include <bit>
#include <utility>

#include "gpu/geometry.h"
#include "gpu/stock.h"
#include "plan/message.h"
#include "plan/overlap.h"

namespace tcopy::gpu {
namespace {

// Enough to fill any GPU, for work whose size only the device knows.
constexpr i64 kScannedGroups = 4096;

// A same-type copy of elements that lie at odd addresses, as a copy of their bytes.
Step as_bytes(Step step) {
  const i64 size = size_of(step.copy.src.type);
  for (Pair& pair : step.copy.pairs) {
    pair.src.stride *= size;
    pair.dst.stride *= size;
  }
  const Axis bytes{.step = 1, .extent = size, .stride = 1};
  step.copy.pairs.push_back({.size = {size}, .src = bytes, .dst = bytes});
  step.copy.src.type = step.copy.dst.type = kUint8;
  return step;
}

Step zero_step(Memory memory, i64 count, Type type) {
  auto one = [](i64 value) { return to_dims(std::array{value}); };
  return {.copy = whole_copy(one(count), one(0), one(1), type),
          .src = {kZeroBuffer},
          .dst = memory};
}

// Of a kAddLast; see Regions.
struct Owners {
  Memory memory{};
  i32 cell_shift = 0;
  i32 hash_bits = 0;
};

class Writer {
 public:
  Writer(const Job& job, int buffer_count, Api api)
      : job_(job), buffer_count_(buffer_count), api_(api) {}

  Script run() {
    if (job_.start == Start::kZeros) {
      add(zero_step({kResultBuffer}, job_.new_bytes, kUint8));
    }
    for (const Step& step : job_.steps) {
      if (step.op == Op::kAddLast) {
        add_last_only(step);
      } else if (step.src.offset_bytes % size_of(step.copy.src.type) != 0) {
        add(as_bytes(step));
      } else {
        add(step);
      }
    }
    return std::move(script_);
  }

 private:
  int next_temporary() const { return buffer_count_ + script_.temporary_bytes.size(); }

  Memory temporary(i64 bytes) {
    Memory memory{next_temporary()};
    script_.temporary_bytes.push_back(bytes);
    return memory;
  }

  // Memory for the owners follows the cells that the regions hold, where those are few.
  void add_last_only(Step step) {
    Copy& copy = step.copy;
    const Grid grid = grid_of(copy, &Pair::src);
    const i64 last = step.src.offset_bytes / size_of(copy.src.type) +
                     reach_of(copy, &Pair::src).high;
    Owners owners{.cell_shift = i32(std::bit_width(u64(std::max<i64>(last, 15))))};
    if (owners.cell_shift + std::bit_width(u64(grid.cells)) > 62) {
      refuse(copy.function,
             "The gradient of overlapping writes to so large an array "
             "does not fit the GPU's indices. Use stream=mx.cpu.");
    }
    i64 held = copy.regions;
    for (int p : grid.pairs) {
      Axis& axis = copy.pairs[p].src;
      i64 stride = grid.strides[p] << owners.cell_shift;
      for (Fragment& digit : axis.fragments) {
        digit.stride += std::exchange(stride, stride * digit.extent);
      }
      axis.stride += stride;
      held = capped_product(held, copy.pairs[p].bound());
    }
    i64 words = grid.cells;
    if (grid.cells <= 2 * kMaxInt32 && held < grid.cells / 8) {
      owners.hash_bits = std::bit_width(u64(held)) + 1;
      words = i64(2) << owners.hash_bits;
    }
    owners.memory = temporary(4 * words);
    add(zero_step(owners.memory, words, kUint32));
    add(step, owners);
  }

  void add(const Step& step, const Owners& owners = {}) {
    const Copy& copy = step.copy;
    Placer placer(copy, {});
    const Motion motion = motion_of(copy);
    const i64 src_base = step.src.offset_bytes / size_of(copy.src.type);
    const i64 dst_base = step.dst.offset_bytes / size_of(copy.dst.type);
    const bool empty = placer.fixed() >= Placer::kEmpty || region_bound(copy) == 0;
    const bool large =
        std::max(src_base + reach_of(copy, &Pair::src).high,
                 dst_base + reach_of(copy, &Pair::dst).high) >= limits.narrow_elements;

    std::optional<Nest> nest =
        empty ? std::nullopt : shared_nest(copy, placer.box(), motion);
    std::optional<StockCopy> stock;
    if (nest) {
      nest->src_offset += src_base;
      nest->dst_offset += dst_base;
      if (api_ == Api::kMetal && step.op == Op::kAssign &&
          step.src.buffer != kZeroBuffer) {
        stock = {*nest,           copy.src.type,   copy.dst.type,
                 step.src.buffer, step.dst.buffer, large};
      }
    }
    if (auto launch = stock && !varies(copy) ? stock_launch(*stock) : std::nullopt) {
      return script_.launches.push_back(std::move(*launch));
    }

    Geometry geometry =
        empty  ? checks_only(copy, motion)
        : nest ? nest_geometry(copy, motion, *nest,
                               step.op == Op::kAssign && step.src.buffer != kZeroBuffer)
               : axes_geometry(copy, motion, placer.box(), src_base + copy.src.offset,
                               dst_base + copy.dst.offset);
    Regions& regions = geometry.regions;
    regions.cell_shift = owners.cell_shift;
    regions.hash_bits = owners.hash_bits;
    regions.zero_gaps = step.zero_gaps && step.op == Op::kAssign && nest &&
                        !regions.scanned && placer.fixed() == Placer::kWhole;
    if (step.zero_gaps && !regions.zero_gaps) {
      add(zero_step(step.dst, copy.regions * asked_elements(copy), copy.dst.type));
    }

    Memory records = step.dst;  // stands in where a kernel reads none
    if (varies(copy)) {
      Locating locating{copy, job_.tables, next_temporary(),
                        step.reports && !job_.tables.empty()};
      std::optional<Launch> dynamic;
      if (stock && copy.regions == 1 && copy.src.type == copy.dst.type &&
          motion.resized.empty() && !step.zero_gaps) {
        dynamic = plan_dynamic(*stock, motion, locating, regions.record_words);
      }
      const i64 tail = ceil_div(copy.regions, kScanSpan) + 1 + locating.shape.size();
      records = temporary(8 * (copy.regions * regions.record_words + tail));
      add_locate(script_.launches, locating, geometry);
      script_.reports |= locating.reports;
      if (dynamic) {
        return script_.launches.push_back(std::move(*dynamic));
      }
    }
    if (!empty) {
      const bool owns = step.op == Op::kAddLast;
      add_copy(step, geometry, {records.buffer},
               owns ? owners.memory : Memory{records.buffer}, large || owns);
    }
  }

  static Geometry checks_only(const Copy& copy, const Motion& motion) {
    Geometry geometry{Program::kRows};
    geometry.regions.count = copy.regions;
    geometry.regions.record_words = kRecordSlots;
    for (int p : motion.moving) {
      geometry.parts.push_back({p, false});
    }
    return geometry;
  }

  static std::optional<Launch> plan_dynamic(StockCopy stock, const Motion& motion,
                                            Locating& locating, i64 record_words) {
    i64 pitch = 0;
    for (int p : motion.moving) {
      for (const Axis* axis :
           {&locating.copy.pairs[p].src, &locating.copy.pairs[p].dst}) {
        pitch |= axis->fragments.empty() ? axis->stride : 1;
      }
    }
    const i64 word = widen(stock, pitch);
    // Without the origins the nest's offsets may lie outside the buffers, so the record
    // takes them.
    const i64 src_offset = std::exchange(stock.nest.src_offset, 0),
              dst_offset = std::exchange(stock.nest.dst_offset, 0);
    std::vector<i32> shape;
    auto launch = dynamic_launch(stock, locating.record_buffer, record_words, shape);
    if (launch) {
      locating.word = word;
      locating.src_offset = src_offset;
      locating.dst_offset = dst_offset;
      locating.shape = std::move(shape);
    }
    return launch;
  }

  void add_copy(const Step& step, Geometry& geometry, Memory records, Memory owners,
                bool large) {
    const Copy& copy = step.copy;
    const bool zeros = step.src.buffer == kZeroBuffer;
    Program program{geometry.kernel, copy.src.type, copy.dst.type};
    program.lanes = geometry.lanes;
    program.wide = large || geometry.most_items > kMaxInt32 || has_long_axis(copy);
    program.store = zeros                    ? kStoreZero
                    : step.op == Op::kAssign ? kStoreAssign
                    : geometry.sums          ? kStoreSum
                    : writes_once(copy)      ? kStoreAdd
                                             : kStoreAtomicAdd;
    if (step.op == Op::kAssign && program.src == program.dst) {
      program.src = program.dst = unsigned_of(size_of(program.dst));
    }

    geometry.nest.regions = geometry.axes.regions = geometry.regions;
    std::vector<Argument> arguments{
        geometry.kernel == Program::kAxes ? bytes_argument(0, &geometry.axes)
                                          : bytes_argument(0, &geometry.nest),
        {1, Argument::kInput, {zeros ? step.dst.buffer : step.src.buffer}},
        {2, Argument::kOutput, {step.dst.buffer}},
        {3, Argument::kInput, records}};
    i64 groups = geometry.most_items;
    if (geometry.kernel != Program::kTiles) {
      arguments.push_back(
          {4, step.op == Op::kAddLast ? Argument::kOutput : Argument::kInput, owners});
      groups = ceil_div(groups, kGroupThreads);
    }
    groups = geometry.regions.scanned ? std::min(groups, kScannedGroups) : groups;

    if (step.op == Op::kAddLast) {
      Launch claim = launch_of(program, groups, arguments);
      claim.program.owner = kOwnerClaim;
      script_.launches.push_back(std::move(claim));
      program.owner = kOwnerCheck;
    }
    script_.launches.push_back(launch_of(program, groups, std::move(arguments)));
  }

  // A view that repeats its elements can have indices far beyond its offsets.
  static bool has_long_axis(const Copy& copy) {
    return std::ranges::any_of(copy.pairs, [](const Pair& pair) {
      return std::max(pair.src.extent, pair.dst.extent) > kMaxInt32;
    });
  }

  const Job& job_;
  int buffer_count_;
  Api api_;
  Script script_;
};

}  // namespace

Script script_for(const Job& job, int buffer_count, Api api) {
  return Writer(job, buffer_count, api).run();
}

}  // namespace tcopy::gpu
