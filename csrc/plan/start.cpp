// The first of these that applies is taken:
//
//   1. The copy writes every element, so nothing is needed.
//   2. Its regions tile the result, and it fills what each leaves out as it goes.
//   3. It writes one large box, and only the margins are set: two slabs for each axis.
//   4. It is the gradient of a padding. The middle is assigned, and the margins added.
//   5. All of the result is set first.

#include "plan/start.h"

#include "plan/lower.h"

namespace tcopy {
namespace {

// The margins of rows this short cost more one by one than the whole rows do together.
constexpr i64 kShortRowBytes = 512;

// Whether regions that all fit would tile the whole result.
bool covers(const Copy& copy, i64 total_bytes) {
  i64 count = copy.regions * size_of(copy.dst.type);
  for (const Pair& pair : copy.pairs) {
    const Axis& axis = pair.dst;
    if (axis.present() && axis.origin.kind != Value::kCounter) {
      if (!axis.origin.is(0) || axis.step != 1 || axis.anchor != kAnchorArray ||
          axis.varies() || !pair.size.is(axis.extent)) {
        return false;
      }
      count = capped_product(count, axis.extent / pair.granule);
    }
  }
  return count == total_bytes && copy.dst.dense_from == kMaxRank && !is_ragged(copy) &&
         region_bound(copy) > 0;
}

// A GPU meets the gaps only where it runs one nest of each region's full size.
bool has_full_nest(const Copy& copy) {
  return std::ranges::all_of(copy.pairs,
                             [](const Pair& pair) {
                               return pair.size.is(pair.bound() * pair.granule);
                             }) &&
         kernel_nest(copy, Placer(copy, {}).box(), motion_of(copy));
}

// Nothing unless the unbound copy writes a plain box whose margins are worth the steps.
std::optional<std::vector<Step>> margins(const Copy& unbound, const Box& box,
                                         Step whole) {
  if (unbound.dst.dense_from != kMaxRank) {
    return std::nullopt;
  }
  std::vector<Step> steps;
  for (size_t p = 0; p < unbound.pairs.size(); ++p) {
    const Axis& axis = unbound.pairs[p].dst;
    if (axis.step == 0) {
      continue;
    }
    if (axis.step != 1 || axis.dim < 0 || unbound.pairs[p].granule != 1) {
      return std::nullopt;
    }
    Pair& pair = whole.copy.pairs[axis.dim];
    const i64 begin = box.dst[p], end = begin + box.count[p], extent = pair.dst.extent;
    if (end - begin < extent &&
        extent * pair.dst.stride * size_of(whole.copy.dst.type) < kShortRowBytes) {
      return std::nullopt;
    }
    for (auto [from, to] :
         {std::pair<i64, i64>{0, begin}, {end, extent}, {begin, end}}) {
      pair.src.origin = pair.dst.origin = {from};
      pair.size = {to - from};
      if (from < to && from != begin) {
        steps.push_back(whole);
      }
    }
  }
  return steps;
}

// Narrows a pair to the positions [begin, end) of its region.
void narrow(Pair& pair, i64 begin, i64 end) {
  pair.size = {end - begin};
  pair.src.origin.number += begin * pair.src.step;
  pair.dst.origin.number += begin * pair.dst.step;
}

// The steps of a sum onto zeros, if one part of its region covers all `elements` once.
std::optional<std::vector<Step>> middle_then_margins(Step step, i64 elements) {
  std::vector<Step> steps(1, step);
  for (Pair& pair : step.copy.pairs) {
    if (!pair.dst.folds()) {
      continue;
    }
    const i64 origin = pair.dst.origin.number, size = pair.size.number,
              extent = pair.dst.extent;
    if (pair.dst.step != 1 || pair.src.varies() || pair.src.anchor != kAnchorArray ||
        pair.granule != 1 || origin > 0 || origin + size < extent) {
      return std::nullopt;
    }
    const Pair whole = pair;
    for (auto [begin, end] :
         {std::pair<i64, i64>{0, -origin}, {extent - origin, size}}) {
      if (begin < end) {
        narrow(pair = whole, begin, end);
        steps.push_back(step);
      }
    }
    narrow(pair = whole, -origin, extent - origin);
    pair.dst.boundary = kRaise;
  }
  step.combine = kAssign;
  steps[0] = step;
  return writes_once(step.copy) && region_bound(step.copy) == elements
             ? std::optional(steps)
             : std::nullopt;
}

// Tries 1, 3 and 4 for one region of host values, which is assigned `once` or not.
bool start_around_region(const Task& task, Job& job, Step& step, const Step& whole,
                         bool once) {
  const Copy& copy = step.copy;
  const i64 total = job.new_bytes;
  Placer placer(copy, {});
  const Placer::Outcome outcome = placer.place(0);
  if (once && outcome < Placer::kEmpty) {
    const i64 bytes = element_count(copy, placer.box()) * size_of(copy.dst.type);
    if (bytes == total) {
      return true;
    }
    if (auto steps = bytes > total / 2 && !varies(copy)
                         ? margins(task.operation.plan->copy, placer.box(), whole)
                         : std::nullopt) {
      job.steps.insert(job.steps.end(), steps->begin(), steps->end());
      return true;
    }
  }
  if (step.combine != kAssign && task.operation.is_gradient &&
      whole.src.buffer == kValueBuffer && outcome == Placer::kWhole &&
      step.order == Order::kRegions && !copy.reshape && total >= least_bytes_to_plan) {
    if (auto steps = middle_then_margins(step, region_bound(whole.copy))) {
      step = steps->back();
      job.steps.insert(job.steps.end(), steps->begin(), steps->end() - 1);
      return true;
    }
  }
  return false;
}

}  // namespace

void start_result(const Task& task, Job& job, Step& step, Step whole, i64 written) {
  const Copy& copy = step.copy;
  const i64 total = job.new_bytes, size = size_of(copy.dst.type);
  const bool assigns = step.combine == kAssign, once = assigns && writes_once(copy);
  if (total == 0 || (assigns && written * size == total)) {
    return;
  }
  const bool is_value = whole.src.buffer == kValueBuffer;
  const bool is_uniform = task.fill && capped_product(task.fill->shape) == 1;
  if (once && varies(copy) && covers(copy, total) &&
      (task.survey ? is_value || is_uniform : is_value && has_full_nest(copy))) {
    step.gaps = whole.src;
    step.gap_value = whole.value;
    return;
  }
  if (copy.regions == 1 && job.tables.empty() &&
      start_around_region(task, job, step, whole, once)) {
    return;
  }
  const bool fills = is_value && whole.dst.buffer == kResultBuffer;
  job.start = fills ? Start::kFilled : Start::kCovered;
  job.steps.insert(fills ? job.steps.begin() : job.steps.end(), std::move(whole));
}

}  // namespace tcopy
