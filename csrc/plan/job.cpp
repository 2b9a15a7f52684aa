#include "plan/job.h"

#include <array>
#include <numeric>

#include "plan/message.h"

namespace tcopy {
namespace {

// The margins of rows this short cost more one by one than the whole rows do together.
constexpr i64 kShortRowBytes = 512;

bool is_dense(const Operand& array, int from) {
  i64 expected = 1;
  for (int d = array.shape.size() - 1; d >= from; --d) {
    if (array.shape[d] != 1 && array.strides[d] != expected) {
      return false;
    }
    expected *= array.shape[d];
  }
  return true;
}

bool shares_elements(const Operand& array) {
  if (is_dense(array, 0)) {
    return false;
  }
  std::vector<Fragment> axes;
  for (int d = 0; d < array.shape.size(); ++d) {
    axes.push_back({array.shape[d], array.strides[d]});
  }
  return tcopy::shares_elements(std::move(axes));
}

// Strides in elements of `type`, and 0 where the array has size 1 and so broadcasts.
Dims strides_in(const Operand& array, Type type) {
  Dims strides = array.strides;
  for (int d = 0; d < strides.size(); ++d) {
    if (array.shape[d] == 1) {
      strides[d] = 0;
    } else if (type != array.type) {
      strides[d] = strides[d] * size_of(array.type) / size_of(type);
    }
  }
  return strides;
}

// The indices [low, high] that a host region holds on one side of a pair.
Reach indices_of(const Pair& pair, const Axis& axis) {
  if (axis.origin.varies() || pair.size.varies() || axis.anchor != kAnchorArray) {
    return {0, axis.extent / pair.granule - 1};
  }
  Edge edge{{axis.origin.number, false}, axis.step, axis.extent};
  Span span = inside(edge, std::max<i64>(pair.size.number, 0));
  if (span.count == 0) {
    return {0, 0};
  }
  i64 a = index_at(edge, span.first), b = index_at(edge, span.first + span.count - 1);
  return {std::min(a, b) / pair.granule, std::max(a, b) / pair.granule};
}

// Whether host values alone show that no region reads what any region writes.
bool provably_apart(const Step& step) {
  const Copy& copy = step.copy;
  for (const Pair& a : copy.pairs) {
    for (const Pair& b : copy.pairs) {
      if (!step.same_axes || a.src.label < 0 || a.src.label != b.dst.label ||
          a.src.origin.varies() || b.dst.origin.varies()) {
        continue;
      }
      Reach read = indices_of(a, a.src), written = indices_of(b, b.dst);
      auto pace = [](const Axis& axis) {
        return std::clamp(axis.step, -kMaxInt, kMaxInt);
      };
      bool exact = !a.size.varies() && !b.size.varies();
      if (read.high < written.low || written.high < read.low ||
          (exact &&
           (read.low - written.low) % std::gcd(pace(a.src), pace(b.dst)) != 0)) {
        return true;
      }
    }
  }
  auto bytes = [&](Axis Pair::* side, Type type, Memory memory) {
    Reach reach = reach_of(copy, side);
    return Reach{memory.offset_bytes + reach.low * size_of(type),
                 memory.offset_bytes + (reach.high + 1) * size_of(type) - 1};
  };
  Reach read = bytes(&Pair::src, copy.src.type, step.src);
  Reach written = bytes(&Pair::dst, copy.dst.type, step.dst);
  return read.high < written.low || written.high < read.low;
}

class Scheduler {
 public:
  explicit Scheduler(const Task& task) : task_(task) {}

  Job run() {
    if (capped_product(task_.result.shape) == 0) {
      // Nothing is written, but the tables must still be checked.
      result_ = {task_.result, row_major_strides(task_.result.shape), {}};
    } else {
      choose_result();
    }
    Step step{.copy = task_.copy,
              .src = {},
              .dst = result_.memory,
              .op = task_.op,
              .reports = task_.reports};
    bind(step.copy, &Pair::dst, strides_in(result_, step.copy.dst.type));
    if (step.op == Op::kAddLast && is_stacked(step.copy, &Pair::src)) {
      step.op = Op::kAdd;
    }
    if (step.op == Op::kAdd && !task_.target && writes_once(step.copy)) {
      step.op = Op::kAssign;
    }
    bind_source(step);
    for (size_t t = 0; t < task_.tables.size(); ++t) {
      add_table(task_.tables[t], task_.request.tables[t]);
    }
    if (!job_.reuses_target) {
      initialise(step);
    }
    if (step.copy.regions > 0) {
      job_.steps.push_back(std::move(step));
    }
    return std::move(job_);
  }

 private:
  bool suits(const Operand& array, const Side& side) const {
    int item = size_of(side.type);
    if (item > size_of(array.type)) {
      for (int d = 0; d < task_.levels.size(); ++d) {
        if (array.strides[d] * size_of(array.type) % item != 0) {
          return false;
        }
      }
    }
    return is_aligned(array, side.type) && is_dense(array, side.dense_from);
  }

  bool is_aligned(const Operand& array, Type type) const {
    return !task_.needs_alignment || array.memory.offset_bytes % size_of(type) == 0;
  }

  void choose_result() {
    const Operand* target = task_.target;
    if (target && (task_.may_reuse || task_.inplace)) {
      bool shared = shares_elements(*target);
      job_.reuses_target = !shared && target->shape == task_.result.shape &&
                           suits(*target, task_.copy.dst);
      if (task_.inplace && !job_.reuses_target) {
        refuse(task_.copy.function, "Cannot write in place to an array of shape ",
               target->shape, " and strides ", target->strides, ": ",
               shared ? "its elements share memory"
                      : "a view needs it row-major and aligned",
               ". Pass mx.contiguous(dst), evaluated, or drop inplace=True.");
      }
    }
    if (job_.reuses_target) {
      result_ = *target;
      result_.memory.buffer = kResultBuffer;
    } else {
      result_ = {task_.result, row_major_strides(task_.result.shape), {}};
    }
  }

  bool is_overwritten(const Operand& array) const {
    return job_.reuses_target && array.memory.buffer == task_.target->memory.buffer;
  }

  // A row-major copy of an array, broadcast to `shape`.
  Operand compact(const Operand& array, const Dims& shape) {
    int buffer = task_.buffer_count + job_.temporary_bytes.size();
    Operand copy{{shape, array.type}, row_major_strides(shape), {buffer, 0}};
    job_.temporary_bytes.push_back(
        capped_product(capped_product(shape), size_of(array.type)));
    job_.steps.push_back({.copy = whole_copy(shape, strides_in(array, array.type),
                                             copy.strides, array.type),
                          .src = array.memory,
                          .dst = copy.memory});
    return copy;
  }

  void bind_source(Step& step) {
    const Operand* source = &task_.source;
    Operand copy;
    if (step.op == Op::kAddLast) {
      // Ownership is kept by source offset, so each element needs its own.
      Dims shape = source->shape;
      std::ranges::copy(task_.levels, shape.begin());
      step.src_elements = capped_product(shape);
      if (!is_dense(*source, 0) || !is_aligned(*source, source->type) ||
          shape != source->shape || is_overwritten(*source)) {
        source = &(copy = compact(*source, shape));
      }
    } else if (!suits(*source, step.copy.src)) {
      source = &(copy = compact(*source, source->shape));
    }
    step.src = source->memory;
    bind(step.copy, &Pair::src, strides_in(*source, step.copy.src.type));
    if (is_overwritten(*source)) {
      const Request& request = task_.request;
      step.src.buffer = kResultBuffer;
      step.same_axes = step.src == step.dst && source->shape == result_.shape &&
                       source->strides == result_.strides &&
                       source->type == result_.type &&
                       request.src.view == request.dst.view &&
                       request.src.view.has_extent() && !request.stack;
      step.may_overlap = !provably_apart(step);
    }
  }

  // Gives a table one stride for all regions, copying it where vmap levels forbid that.
  void add_table(const Operand& table, TableRequest form) {
    Dims shape = table.shape;
    std::ranges::copy(task_.levels, shape.begin());
    Operand array = table;
    if (!form.per_region) {
      auto insert = [&](Dims& dims, i64 value) {
        dims.push_back(value);
        std::rotate(dims.begin() + task_.levels.size(), dims.end() - 1, dims.end());
      };
      insert(shape, std::max<i64>(task_.copy.batch, 1));
      insert(array.shape, 1);
      insert(array.strides, 0);
    }
    auto region_stride = [&]() -> std::optional<i64> {
      Dims strides = strides_in(array, array.type);
      i64 stride = 0, count = 1;
      for (int d = task_.levels.size(); d >= 0; count *= shape[d--]) {
        stride = count == 1 ? strides[d] : stride;
        if (shape[d] != 1 && strides[d] != count * stride) {
          return std::nullopt;
        }
      }
      return stride;
    };
    std::optional<i64> stride = region_stride();
    if (!stride || is_overwritten(array) || !is_aligned(array, array.type)) {
      array = compact(array, shape);
      stride = region_stride();
    }
    job_.tables.push_back({array.memory, array.type, stride.value_or(0),
                           form.columns >= 0 ? array.strides.back() : 0});
  }

  // Fills a new result with the target or zeros, except where the copy will write.
  void initialise(Step& step) {
    const Copy& copy = step.copy;
    Copy fill =
        whole_copy(result_.shape,
                   task_.target ? strides_in(*task_.target, result_.type)
                                : to_dims(std::vector<i64>(result_.shape.size())),
                   result_.strides, result_.type);
    Memory from = task_.target ? task_.target->memory : Memory{kZeroBuffer, 0};
    auto add = [&](const Copy& part) {
      if (region_bound(part) > 0) {
        job_.steps.push_back({.copy = part, .src = from, .dst = result_.memory});
      }
    };
    const i64 total = job_.new_bytes =
        capped_product(result_.shape) * size_of(result_.type);
    step.onto_zeros = step.op != Op::kAssign && !task_.target;
    if (!writes_once(copy) || (step.op != Op::kAssign && !step.onto_zeros)) {
      return add(fill);
    }
    if (varies(copy)) {
      step.zero_gaps = !task_.target && tiles_result(copy, total);
      return step.zero_gaps ? void() : add(fill);
    }
    Placer placer(copy, {});
    i64 written = placer.fixed() < Placer::kEmpty
                      ? element_count(copy, placer.box()) * size_of(copy.dst.type)
                      : 0;
    if (written == total) {
      return;
    }
    if (written <= total / 2 || !is_box(task_.copy)) {
      return add(fill);
    }
    // The margins around a large region: two slabs for each axis.
    for (size_t p = 0; p < copy.pairs.size(); ++p) {
      if (int d = task_.copy.pairs[p].dst.dim; d >= 0) {
        auto narrow = [&](i64 begin, i64 end) -> const Copy& {
          fill.pairs[d].src.origin = fill.pairs[d].dst.origin = {begin};
          fill.pairs[d].size = {end - begin};
          return fill;
        };
        i64 begin = placer.box().dst[p], end = begin + placer.box().count[p];
        const i64 row = result_.shape[d] * result_.strides[d] * size_of(result_.type);
        if (row < kShortRowBytes && end - begin < result_.shape[d]) {
          return add(fill);
        }
        add(narrow(0, begin));
        add(narrow(end, result_.shape[d]));
        narrow(begin, end);
      }
    }
  }

  // Whether an unbound copy writes a plain box of its array.
  static bool is_box(const Copy& copy) {
    return copy.dst.dense_from == kMaxRank &&
           std::ranges::all_of(copy.pairs, [](const Pair& pair) {
             return pair.granule == 1 &&
                    (pair.dst.step == 0 || (pair.dst.step == 1 && pair.dst.dim >= 0));
           });
  }

  // Whether regions that all fit would lie end to end over the whole result.
  bool tiles_result(const Copy& copy, i64 total_bytes) const {
    i64 count = copy.regions * size_of(copy.dst.type);
    for (const Pair& pair : copy.pairs) {
      const Axis& axis = pair.dst;
      if (axis.present() && axis.origin.kind != Value::kCounter) {
        if (!axis.origin.is(0) || axis.step != 1 || axis.anchor != kAnchorArray ||
            !pair.size.is(axis.extent)) {
          return false;
        }
        count = capped_product(count, axis.extent / pair.granule);
      }
    }
    return count == total_bytes && copy.dst.dense_from == kMaxRank &&
           region_bound(copy) > 0;
  }

  const Task& task_;
  Job job_;
  Operand result_;
};

}  // namespace

Job schedule(const Task& task) {
  return Scheduler(task).run();
}

Reach reach_of(const Copy& copy, Axis Pair::* side) {
  i64 offset = side == &Pair::src ? copy.src.offset : copy.dst.offset;
  Reach reach{offset, offset};
  auto add = [&](i64 low, i64 high, i64 stride) {
    reach.low += std::min(low * stride, high * stride);
    reach.high += std::max(low * stride, high * stride);
  };
  for (const Pair& pair : copy.pairs) {
    const Axis& axis = pair.*side;
    if (!axis.present()) {
      continue;
    }
    auto [low, high] = axis.anchor == kAnchorArray  ? indices_of(pair, axis)
                       : axis.anchor == kAnchorKept ? Reach{0, pair.bound() - 1}
                                                    : Reach{0, pair.size.number - 1};
    for (auto [extent, stride] : axis.tiles) {
      add(0, extent - 1, stride);
      low /= extent;
      high /= extent;
    }
    add(low, std::max(low, high), axis.stride);
  }
  return reach;
}

Step snapshot_source(Step& step, int buffer, i64& bytes) {
  Type type = step.copy.src.type;
  auto [low, high] = reach_of(step.copy, &Pair::src);
  Dims shape = to_dims(std::array{high - low + 1}), unit = to_dims(std::array{1});
  Step snapshot{
      .copy = whole_copy(shape, unit, unit, type), .src = step.src, .dst = {buffer, 0}};
  snapshot.copy.src.offset = low;
  step.copy.src.offset -= low;
  step.src = snapshot.dst;
  step.may_overlap = false;
  bytes = shape[0] * size_of(type);
  return snapshot;
}

}  // namespace tcopy
