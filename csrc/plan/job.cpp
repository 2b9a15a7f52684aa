#include "plan/job.h"

#include "plan/message.h"
#include "plan/overlap.h"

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

bool is_half(Type type) {
  return type == kFloat16 || type == kBfloat16;
}

// The simplest operation that gives the task's result.
struct Method {
  Op op;
  bool widens = false;
  i64 written = 0;  // elements, where a survey has counted them
};

Method method_for(const Task& task) {
  const Copy& copy = task.plan.copy;
  Survey* survey = task.survey;
  Method method{task.op};
  if (task.op == Op::kAddLast &&
      (is_stacked(copy, &Pair::src) ||
       (survey && survey->elements_if_apart(copy, &Pair::src)))) {
    method.op = Op::kAdd;
  }
  if (method.op == Op::kAssign) {
    return method;
  }
  // A sum onto zeros assigns where no two writes meet. Only large or ragged regions
  // repay the test, unless it also spares a sum in float32.
  const bool may_assign = method.op == Op::kAdd && !task.target;
  const bool may_widen = task.widens && is_half(copy.dst.type);
  bool once = writes_once(copy);
  if (!once && survey && is_injective(copy) &&
      (may_widen || (may_assign && (region_bound(copy) >= 1024 || is_ragged(copy))))) {
    const std::optional<i64> written = survey->elements_if_apart(copy, &Pair::dst);
    once = written.has_value();
    method.written = written.value_or(0);
  }
  method.op = once && may_assign ? Op::kAssign : method.op;
  method.widens = may_widen && !once;
  return method;
}

class Scheduler {
 public:
  explicit Scheduler(const Task& task)
      : task_(task), plan_(task.plan), method_(method_for(task)) {}

  Job run() {
    choose_result();
    const Operand result = result_;
    if (method_.widens) {
      result_ = temporary({result.shape, kFloat32});
    }
    Step step{.copy = plan_.copy,
              .src = {},
              .dst = result_.memory,
              .op = method_.op,
              .reports = task_.reports};
    bind(step.copy, &Pair::dst, strides_in(result, step.copy.dst.type));
    step.copy.dst.type = method_.widens ? kFloat32 : step.copy.dst.type;
    for (size_t t = 0; t < task_.tables.size(); ++t) {
      add_table(task_.tables[t], plan_.request->tables[t]);
    }
    bind_source(step);
    if (job_.start != Start::kKept) {
      initialise(step);
    }
    if (step.copy.regions > 0) {
      job_.steps.push_back(std::move(step));
    }
    if (method_.widens) {
      add_whole(result_, result);
    }
    return std::move(job_);
  }

 private:
  bool suits(const Operand& array, const Side& side) const {
    int item = size_of(side.type);
    if (item > size_of(array.type)) {
      for (int d = 0; d < plan_.levels.size(); ++d) {
        if (array.strides[d] * size_of(array.type) % item != 0) {
          return false;
        }
      }
    }
    return is_aligned(array, side.type) && is_dense(array, side.dense_from);
  }

  bool is_aligned(const Operand& array, Type type) const {
    return task_.survey || array.memory.offset_bytes % size_of(type) == 0;
  }

  void choose_result() {
    const Operand* target = task_.target;
    const Shaped result = plan_.result();
    const i64 count = capped_product(result.shape);
    if (target && count > 0 && !method_.widens && (task_.may_reuse || task_.inplace)) {
      const bool shared = shares_elements(*target);
      if (!shared && target->shape == result.shape && suits(*target, plan_.copy.dst)) {
        job_.start = Start::kKept;
        result_ = *target;
        result_.memory.buffer = kResultBuffer;
        return;
      }
      if (task_.inplace) {
        refuse(plan_.copy.function, "Cannot write in place to an array of shape ",
               target->shape, " and strides ", target->strides, ": ",
               shared ? "its elements share memory"
                      : "a view needs it row-major and aligned",
               ". Pass mx.contiguous(dst), evaluated, or drop inplace=True.");
      }
    }
    result_ = {result, row_major_strides(result.shape), {}};
    job_.new_bytes = count * size_of(result.type);
  }

  bool is_overwritten(const Operand& array) const {
    return job_.start == Start::kKept &&
           array.memory.buffer == task_.target->memory.buffer;
  }

  Operand temporary(const Shaped& form) {
    const int buffer = task_.buffer_count + job_.temporary_bytes.size();
    job_.temporary_bytes.push_back(
        capped_product(capped_product(form.shape), size_of(form.type)));
    return {form, row_major_strides(form.shape), {buffer, 0}};
  }

  static Copy whole(const Operand& from, const Operand& to) {
    Copy copy =
        whole_copy(to.shape, strides_in(from, from.type), to.strides, from.type);
    copy.dst.type = to.type;
    return copy;
  }

  void add_whole(const Operand& from, const Operand& to) {
    job_.steps.push_back({whole(from, to), from.memory, to.memory});
  }

  Operand compact(const Operand& array) {
    const Operand copy = temporary(array);
    add_whole(array, copy);
    return copy;
  }

  // Whether a view of the source sees one element wherever it looks.
  bool is_uniform(const Side& side) const {
    const Operand& source = task_.source;
    if (task_.is_constant) {
      return true;
    }
    for (int d = side.dense_from; d < source.shape.size(); ++d) {
      if (source.shape[d] != 1 && source.strides[d] != 0) {
        return false;
      }
    }
    return side.dense_from < source.shape.size() && side.type == source.type;
  }

  void bind_source(Step& step) {
    Operand source = task_.source;
    Side& side = step.copy.src;
    if (is_uniform(side)) {
      side = {side.name, source.type};
      for (Pair& pair : step.copy.pairs) {
        if (pair.src.dim < 0 || task_.is_constant) {
          pair.src.fragments.clear();
          pair.src.stride = 0;
          pair.src.dim = -1;
        }
      }
    }
    if (!suits(source, side)) {
      source = compact(source);
    }
    step.src = source.memory;
    bind(step.copy, &Pair::src, strides_in(source, side.type));
    if (is_overwritten(source)) {
      const Request& request = *plan_.request;
      step.src.buffer = kResultBuffer;
      const bool same_axes =
          step.src == step.dst && source.shape == result_.shape &&
          source.strides == result_.strides && source.type == result_.type &&
          plan_.route.from != kStage && request.src.view == request.dst.view &&
          request.src.view.has_extent() && !request.stack;
      separate_sides(step, same_axes, task_, job_);
    }
  }

  void add_table(Operand array, TableRequest form) {
    if (is_overwritten(array) || !is_aligned(array, array.type)) {
      array = compact(array);
    }
    job_.tables.push_back(
        {table_of(array, array.strides, form, plan_.levels, plan_.copy.batch),
         array.memory});
  }

  // Fills new memory with the target or zeros, except where the copy will write.
  void initialise(Step& step) {
    const Copy& copy = step.copy;
    const Operand zeros{
        result_, to_dims(std::vector<i64>(result_.shape.size())), {kZeroBuffer, 0}};
    const Operand& from = task_.target ? *task_.target : zeros;
    Copy fill = whole(from, result_);
    auto add = [&](const Copy& part) {
      if (!task_.target && !method_.widens &&
          region_bound(part) == capped_product(result_.shape)) {
        job_.start = Start::kZeros;
      } else if (region_bound(part) > 0) {
        job_.steps.push_back({part, from.memory, result_.memory});
      }
    };
    const i64 total = job_.new_bytes;
    if (step.op == Op::kAssign && method_.written * size_of(copy.dst.type) == total) {
      return;
    }
    if (step.op != Op::kAssign || !writes_once(copy)) {
      return add(fill);
    }
    if (varies(copy)) {
      step.zero_gaps = !task_.target && covers_result(copy, total);
      return step.zero_gaps ? void() : add(fill);
    }
    Placer placer(copy, {});
    i64 written = placer.fixed() < Placer::kEmpty
                      ? element_count(copy, placer.box()) * size_of(copy.dst.type)
                      : 0;
    if (written == total) {
      return;
    }
    if (written <= total / 2 || !is_box(plan_.copy)) {
      return add(fill);
    }
    // The margins around a large region: two slabs for each axis.
    for (size_t p = 0; p < copy.pairs.size(); ++p) {
      if (int d = plan_.copy.pairs[p].dst.dim; d >= 0) {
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
  bool covers_result(const Copy& copy, i64 total_bytes) const {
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
  const Plan& plan_;
  const Method method_;
  Job job_;
  Operand result_;
};

}  // namespace

Job schedule(const Task& task) {
  return Scheduler(task).run();
}

Table table_of(const Shaped& array, const Dims& strides, TableRequest form,
               const Dims& levels, i64 batch) {
  Table table{.type = array.type,
              .regions = {.stride = form.per_region ? strides[levels.size()] : 0},
              .column_stride = form.columns >= 0 ? strides.back() : 0};
  if (!levels.empty()) {
    std::vector<Fragment> digits;
    for (int d = 0; d < levels.size(); ++d) {
      digits.push_back({levels[d], array.shape[d] == 1 ? 0 : strides[d]});
    }
    digits.push_back({batch, table.regions.stride});
    table.regions = axis_of(digits);
  }
  return table;
}

}  // namespace tcopy
