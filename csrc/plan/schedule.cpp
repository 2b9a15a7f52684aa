// A job is the operation's one copy, and the steps that it needs around it:
//
//   1. A sum becomes simpler where its regions turn out to be apart.
//   2. The result takes the target's buffer, or else starts as start.h says.
//   3. An input whose layout the copy cannot use is made row-major.
//   4. A source that the copy would overwrite is set aside, as overlap.h says.
//   5. A long sum in a half type is taken in a float32 temporary, and converted.

#include "plan/schedule.h"

#include "plan/overlap.h"
#include "plan/start.h"

namespace tcopy {
namespace {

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

bool is_aligned(const Task& task, const Operand& array, Type type) {
  return task.survey || array.memory.offset_bytes % size_of(type) == 0;
}

// Whether a side's view can be laid over an array where that lies.
bool suits(const Task& task, const Operand& array, const Side& side) {
  for (int d = 0; d < task.operation.plan->levels.size(); ++d) {
    if (array.strides[d] * size_of(array.type) % size_of(side.type) != 0) {
      return false;
    }
  }
  return is_aligned(task, array, side.type) && is_dense(array, side.dense_from);
}

Operand temporary(Job& job, const Shaped& form) {
  return {
      form, row_major_strides(form.shape),
      job.temporary(capped_product(capped_product(form.shape), size_of(form.type)))};
}

Step whole_step(const Operand& from, const Operand& to) {
  Step step{whole_copy(to.shape, strides_in(from, from.type), to.strides, from.type),
            from.memory, to.memory};
  step.copy.dst.type = to.type;
  return step;
}

// A row-major copy. Elements at odd addresses go as bytes.
Operand compact(const Task& task, Job& job, const Operand& array) {
  const Operand result = temporary(job, array);
  Copy& copy = job.steps.emplace_back(whole_step(array, result)).copy;
  if (const i64 size = size_of(array.type); !is_aligned(task, array, array.type)) {
    for (Pair& pair : copy.pairs) {
      pair.src.stride *= size;
      pair.dst.stride *= size;
    }
    const Axis bytes{.step = 1, .extent = size, .stride = 1};
    copy.pairs.push_back({{size}, bytes, bytes});
    copy.src.type = copy.dst.type = kUint8;
  }
  return result;
}

struct Sum {
  bool widens = false;
  i64 written = -1;  // elements, where a survey has counted them
};

// A sum onto zeros assigns where no two writes meet. Only large or ragged regions repay
// that test, unless it also spares a sum in float32.
Sum simplify_sum(const Task& task, Job& job, Step& step) {
  const Copy& copy = step.copy;
  Survey* survey = task.survey;
  if (task.operation.last_only && !is_stacked(copy, &Pair::src)) {
    const bool apart = survey && survey->elements_if_apart(copy, &Pair::src);
    step.order = job.tested("are the reads known to be apart?", apart)
                     ? step.order
                     : Order::kLastOnly;
  }
  const bool may_assign = step.order != Order::kLastOnly &&
                          task.operation.is_gradient && task.operation.fill == 0;
  const bool may_widen = task.operation.is_gradient &&
                         (copy.dst.type == kFloat16 || copy.dst.type == kBfloat16);
  Sum sum;
  bool once = writes_once(copy);
  if (!once && survey && is_injective(copy) &&
      (may_widen || (may_assign && (region_bound(copy) >= 1024 || is_ragged(copy))))) {
    sum.written = survey->elements_if_apart(copy, &Pair::dst).value_or(-1);
    once = job.tested("are the writes apart?", sum.written >= 0);
  }
  step.combine = once && may_assign ? kAssign : kAdd;
  sum.widens = may_widen && !once;
  return sum;
}

// The elements that large regions assign to a new array, if they may be all of it. The
// check of their bounds has waited for the tables already.
i64 count_written(const Task& task, Job& job, const Copy& copy) {
  const Plan& plan = *task.operation.plan;
  const i64 bytes = capped_product(plan.result().shape) * size_of(plan.result().type);
  if (task.target || !task.survey || !plan.can_fault || is_stacked(copy, &Pair::dst) ||
      !is_injective(copy) || bytes < least_bytes_to_plan * (1 + copy.regions / 128) ||
      capped_product(region_bound(copy), copy.regions) <
          bytes / size_of(copy.dst.type)) {
    return -1;
  }
  const i64 written = task.survey->elements_if_apart(copy, &Pair::dst).value_or(-1);
  job.tested("are the writes apart?", written >= 0);
  return written;
}

// Why the result cannot be the target's buffer, or null.
const char* obstacle_to_reuse(const Task& task, const Shaped& result, const Side& side,
                              bool widens) {
  const Operand* target = task.target;
  return !target ? "the result is a new array"
         : !task.may_reuse && !task.operation.inplace
             ? "another array, or unfinished work, holds its buffer"
         : widens                        ? "its sums are taken in float32"
         : target->shape != result.shape ? "vmap's items share it"
         : shares_elements(*target)      ? "its elements share memory"
         : !suits(task, *target, side)   ? "a view needs it row-major and aligned"
                                         : nullptr;
}

// Whether a view of an array sees one element wherever it looks.
bool is_uniform(const Operand& array, const Side& side) {
  const Dims strides = strides_in(array, array.type);
  return side.dense_from < strides.size() && side.type == array.type &&
         std::all_of(strides.begin() + side.dense_from, strides.end(),
                     std::logical_not());
}

// Items at odd addresses, and those that the copy would overwrite, are set aside.
void bind_list(const Task& task, Job& job, Step& step, int overwritten_buffer) {
  job.item_buffers.reserve(job.items.count);
  auto place_of = [&](i64 number) {
    Operand item = task.item(number);
    const i64 size = size_of(item.type);
    const bool is_empty = std::ranges::count(item.shape, 0);
    if (!is_empty && (item.memory.buffer == overwritten_buffer || item.has_odd_base ||
                      item.memory.offset_bytes % size != 0)) {
      item = compact(task, job, item);
    }
    job.item_buffers.push_back(is_empty ? -1 : item.memory.buffer);
    return ItemPlace{is_empty ? 0 : item.memory.offset_bytes / size,
                     strides_in(item, item.type)};
  };
  bind_items(step.copy, &Pair::src, task.operation.plan->shapes.items, place_of,
             job.items);
  step.src = {kListBuffer};
}

// Points the step at its source, and returns the array that it then reads.
Operand bind_source(const Task& task, Job& job, Step& step) {
  Side& side = step.copy.src;
  Operand source = task.source ? *task.source
                               : Operand{{{}, step.copy.dst.type}, {}, {kValueBuffer}};
  if (!task.source || is_uniform(source, side)) {
    side = {side.name, source.type};
    for (Pair& pair : step.copy.pairs) {
      if (pair.src.dim < 0 || !task.source) {
        redirect(pair.src, {.extent = pair.src.places}, pair.src.anchor);
      }
    }
  }
  const Plan& plan = *task.operation.plan;
  const bool is_packed = task.source && plan.request.list && plan.route.from == kSrc;
  if (task.source && (!suits(task, source, side) ||
                      (is_packed && !is_dense(source, plan.levels.size())))) {
    source = compact(task, job, source);
  }
  step.src = source.memory;
  const Dims strides = strides_in(source, side.type);
  is_packed
      ? bind_packed_items(step.copy, &Pair::src, plan.shapes.items, strides, job.items)
      : bind(step.copy, &Pair::src, strides);
  return source;
}

bool has_same_axes(const Plan& plan, const Operand& source, const Operand& target) {
  const Request& request = plan.request;
  return source.memory == target.memory && source == target &&
         source.strides == target.strides && plan.route.from != kStage &&
         request.src.view == request.dst.view && request.src.view.has_extent() &&
         !request.stack && !request.indexed;
}

}  // namespace

Job schedule(const Task& task, Copy copy) {
  const Operation& operation = task.operation;
  const Plan& plan = *operation.plan;
  Job job{task.buffer_count};
  Step step{std::move(copy), {}, {}, operation.constant.value_or(0)};
  step.reports = true;
  Sum sum = operation.combine == kAdd
                ? simplify_sum(task, job, step)
                : Sum{.written = count_written(task, job, step.copy)};
  step.is_apart = sum.written >= 0;
  job.items = plan.items;

  const Shaped form = plan.result();
  const char* obstacle = obstacle_to_reuse(task, form, step.copy.dst, sum.widens);
  if (obstacle && operation.inplace && capped_product(form.shape) > 0) {
    refuse(plan.copy.function, "Cannot write in place to an array of shape ",
           form.shape, " and strides ", task.target->strides, ": ", obstacle,
           ". Pass mx.contiguous(dst), evaluated, or drop inplace=True.");
  }
  if (kIsDebugging) {
    const std::string reuse = obstacle ? text("not reused: ", obstacle) : "reused";
    job.notes.insert(0, text("[", plan.copy.function, "] dst is ", reuse));
  }
  Operand result =
      obstacle ? Operand{form, row_major_strides(form.shape), {}} : *task.target;
  result.memory.buffer = kResultBuffer;
  const Operand written = sum.widens ? temporary(job, {form.shape, kFloat32}) : result;
  step.dst = written.memory;
  if (const Dims strides = strides_in(result, step.copy.dst.type);
      plan.request.list && plan.route.to == kSrc) {
    if ((task.survey || operation.checked) && writes_once(step.copy) &&
        covers_items(step.copy) && step.copy.regions > 0) {
      sum.written = capped_product(form.shape);
    }
    bind_packed_items(step.copy, &Pair::dst, plan.shapes.items, strides, job.items);
  } else {
    bind(step.copy, &Pair::dst, strides);
  }

  auto is_overwritten = [&](const Operand& array) {
    return !obstacle && array.memory.buffer == task.target->memory.buffer;
  };
  for (size_t t = 0; t < task.tables.size(); ++t) {
    Operand table = task.tables[t];
    if (is_overwritten(table) || !is_aligned(task, table, table.type)) {
      table = compact(task, job, table);
    }
    job.tables.push_back({table_of(step.copy, table.shape, table.strides, table.type,
                                   plan.request.tables[t].columns >= 0),
                          table.memory});
  }
  if (task.item) {
    bind_list(task, job, step, obstacle ? -1 : task.target->memory.buffer);
  } else if (const Operand source = bind_source(task, job, step);
             is_overwritten(source)) {
    step.src.buffer = kResultBuffer;
    separate_sides(step, has_same_axes(plan, source, *task.target), task.survey, job);
  }
  if (plan.request.list) {
    job.tables.push_back({job.items.table(step.copy)});
  }
  step.copy.dst.type = sum.widens ? kFloat32 : step.copy.dst.type;

  if (!obstacle) {
    job.start = Start::kKept;
  } else {
    Operand from = task.target ? *task.target
                   : task.fill ? *task.fill
                               : Operand{{{}, written.type}, {}, {kValueBuffer}};
    while (from.shape.size() < form.shape.size()) {
      from.shape.push_back(1);
      from.strides.push_back(0);
    }
    Step first = whole_step(
        is_aligned(task, from, from.type) ? from : compact(task, job, from), written);
    first.value = operation.fill.value_or(0);
    job.new_bytes = capped_product(form.shape) * size_of(form.type);
    start_result(task, job, step, std::move(first), sum.written);
  }
  if (step.copy.regions > 0) {
    job.steps.push_back(std::move(step));
  }
  if (sum.widens) {
    job.steps.push_back(whole_step(written, result));
  }
  return job;
}

}  // namespace tcopy
