// Each step becomes:
//
//   host regions    one copy kernel
//   array origins   locate, then one copy kernel for all regions
//   ragged sizes    locate, two scans, then one copy kernel
//   a list          the same, with a copy kernel for every kLaunchItems items

#include "gpu/script.h"

#include <bit>
#include <utility>

#include "gpu/locate.h"
#include "gpu/stock.h"
#include "plan/overlap.h"

namespace tcopy::gpu {
namespace {

// Enough to fill any GPU, for work whose size only the device knows.
constexpr i64 kScannedGroups = 4096;

// Of an Order::kLastOnly; see Regions.
struct Owners {
  Memory memory{};
  i32 cell_shift = 0;
  i32 hash_bits = 0;
};

class Writer {
 public:
  Writer(Job& job, Api api, bool reports) : job_(job), api_(api), reports_(reports) {}

  std::vector<Launch> run() {
    if (!job_.items.values.empty()) {
      job_.tables[job_.items.number].memory =
          job_.temporary(8 * job_.items.values.size());
      job_.item_table_buffer = job_.tables[job_.items.number].memory.buffer;
    }
    job_.print();
    for (const Step& step : job_.steps) {
      const size_t first = launches_.size();
      step.order == Order::kLastOnly ? add_last_only(step) : add(step);
      if (kIsDebugging) {
        print_step(step);
        for (const Launch& launch : std::span(launches_).subspan(first)) {
          print_line("    kernel: " +
                     (launch.stock.empty() ? launch.program.name() : launch.stock));
        }
      }
    }
    return std::move(launches_);
  }

 private:
  // Memory for the owners follows the cells that the regions hold, where those are few.
  void add_last_only(Step step) {
    Copy& copy = step.copy;
    const Grid grid = grid_of(copy, &Pair::src);
    const i64 last = step.src.offset_bytes / size_of(copy.src.type) +
                     reach_of(copy, &Pair::src).high;
    Owners owners{.cell_shift = i32(std::bit_width(u64(std::max<i64>(last, 15))))};
    if (owners.cell_shift + std::bit_width(u64(grid.cells)) > 62) {
      refuse(copy.function, "The gradient of so large a dst needs stream=mx.cpu.");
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
    owners.memory = job_.temporary(4 * words);
    auto one = [](i64 value) { return to_dims(std::array{value}); };
    add({whole_copy(one(words), one(0), one(1), kUint32),
         {kValueBuffer},
         owners.memory});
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
        empty ? std::nullopt : kernel_nest(copy, placer.box(), motion);
    const bool moves = step.combine == kAssign && step.src.buffer >= 0;
    std::optional<StockCopy> stock;
    if (nest) {
      nest->src_offset += src_base;
      nest->dst_offset += dst_base;
      if (api_ == Api::kMetal && moves) {
        stock = {*nest,           copy.src.type,   copy.dst.type,
                 step.src.buffer, step.dst.buffer, large};
      }
    }
    if (auto launch = stock && !varies(copy) ? stock_launch(*stock) : std::nullopt) {
      return launches_.push_back(std::move(*launch));
    }

    Geometry geometry =
        empty  ? checks_only(copy, motion)
        : nest ? nest_geometry(copy, motion, *nest, moves)
               : axes_geometry(copy, motion, placer.box(), src_base + copy.src.offset,
                               dst_base + copy.dst.offset);
    Regions& regions = geometry.regions;
    regions.cell_shift = owners.cell_shift;
    regions.hash_bits = owners.hash_bits;
    regions.fills_gaps = step.gaps.has_value();
    regions.gap = step.gap_value;
    regions.value = step.value;

    Memory records = step.dst;  // stands in where a kernel reads none
    if (varies(copy)) {
      Locating locating{copy, job_.tables, job_.temporary(0).buffer,
                        step.reports && reports_};
      std::optional<Launch> dynamic;
      if (stock && copy.regions == 1 && copy.src.type == copy.dst.type &&
          motion.resized.empty() && !step.gaps) {
        dynamic = plan_dynamic(*stock, motion, locating, regions.record_words);
      }
      const i64 tail =
          ceil_div(copy.regions, kScanSpan) + 1 + locating.dynamic.shape.size();
      job_.temporary_bytes.back() = 8 * (copy.regions * regions.record_words + tail);
      records = {locating.record_buffer};
      add_locate(launches_, locating, geometry);

      if (dynamic) {
        return launches_.push_back(std::move(*dynamic));
      }
    }
    if (!empty) {
      add_copy(step, geometry, {records.buffer}, owners.memory, large);
    }
  }

  static Geometry checks_only(const Copy& copy, const Motion& motion) {
    Geometry geometry{Program::kRows};
    geometry.regions.count = copy.regions;
    geometry.regions.record_words = kRecordSlots;
    // With clipping, a fixed pair may excuse the others' faults, or be excused.
    for (int p = 0; p < std::ssize(copy.pairs); ++p) {
      if (motion.moves(p) || clips(copy)) {
        geometry.parts.push_back({p, false});
      }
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
    // The record takes the nest's offsets, which alone may lie outside the buffers.
    const i64 src = std::exchange(stock.nest.src_offset, 0);
    const i64 dst = std::exchange(stock.nest.dst_offset, 0);
    std::vector<i32> shape;
    auto launch = dynamic_launch(stock, locating.record_buffer, record_words, shape);
    if (launch) {
      locating.dynamic = {word, src, dst, std::move(shape)};
    }
    return launch;
  }

  void add_copy(const Step& step, Geometry& geometry, Memory records, Memory owners,
                bool large) {
    const Copy& copy = step.copy;
    const bool owns = step.order == Order::kLastOnly;
    Program program{geometry.kernel, step.op()};
    program.fills = step.src.buffer == kValueBuffer;
    program.lanes = geometry.lanes;
    program.bends = geometry.bends;
    program.lists = step.src.buffer == kListBuffer;
    program.wide =
        large || owns || geometry.most_items > kMaxInt32 || has_long_axis(copy);
    if (step.combine != kAssign) {
      program.access = geometry.sums       ? kAccessReduced
                       : writes_once(copy) ? kAccessAlone
                                           : kAccessAtomic;
    } else if (copy.src.type == copy.dst.type) {
      program.op.from = program.op.to = unsigned_of(size_of(copy.dst.type));
    }

    if (program.lists) {
      return add_list(program, geometry, step.dst, records);
    }
    Launch launch = copy_launch(program, geometry, copy.regions,
                                {program.fills ? step.dst.buffer : step.src.buffer},
                                step.dst, records);
    if (owns) {
      launch.arguments[4] = {4, Argument::kOutput, owners};
      launches_.emplace_back(launch).program.owner = kOwnerClaim;
      launch.program.owner = kOwnerCheck;
    }
    launches_.push_back(std::move(launch));
  }

  // Of `count` of the regions.
  static Launch copy_launch(Program program, Geometry& geometry, i64 count, Memory src,
                            Memory dst, Memory records) {
    geometry.nest.regions = geometry.axes.regions = geometry.regions;
    std::vector<Argument> arguments{geometry.kernel == Program::kAxes
                                        ? bytes_argument(0, &geometry.axes)
                                        : bytes_argument(0, &geometry.nest),
                                    {1, Argument::kInput, src},
                                    {2, Argument::kOutput, {dst.buffer}},
                                    {3, Argument::kInput, records}};
    i64 groups = capped_product(geometry.regions.each.value, count);
    if (geometry.kernel != Program::kTiles) {
      arguments.push_back({4, Argument::kInput, records});
      groups = ceil_div(groups, kGroupThreads);
    }
    groups = geometry.regions.scanned ? std::min(groups, kScannedGroups) : groups;
    return launch_of(program, groups, std::move(arguments));
  }

  // Regions take the items in turn, once for each coordinate of the vmap levels.
  void add_list(Program program, Geometry& geometry, Memory dst, Memory records) {
    Regions& regions = geometry.regions;
    const i64 count = regions.item_count = job_.items.count;
    for (regions.end = 0; regions.end < regions.count;) {
      regions.begin = regions.end;
      regions.first_item = regions.begin % count;
      regions.end =
          count <= kLaunchItems
              ? regions.count
              : regions.begin + std::min<i64>(kLaunchItems, count - regions.first_item);
      auto item = [&](i64 i) {
        const int buffer =
            (i += regions.first_item) < count ? job_.item_buffers[i] : -1;
        return buffer < 0 ? records : Memory{buffer};
      };
      Launch& launch = launches_.emplace_back(copy_launch(
          program, geometry, regions.end - regions.begin, item(0), dst, records));
      for (int i = 1; i < kLaunchItems; ++i) {
        launch.arguments.push_back({4 + i, Argument::kInput, item(i)});
      }
    }
  }

  // A view that repeats its elements can have indices far beyond its offsets.
  static bool has_long_axis(const Copy& copy) {
    return std::ranges::any_of(copy.pairs, [](const Pair& pair) {
      return std::max(pair.src.extent, pair.dst.extent) > kMaxInt32;
    });
  }

  Job& job_;
  Api api_;
  bool reports_;
  std::vector<Launch> launches_;
};

}  // namespace

std::vector<Launch> script_for(Job& job, Api api, bool reports) {
  return Writer(job, api, reports).run();
}

}  // namespace tcopy::gpu
