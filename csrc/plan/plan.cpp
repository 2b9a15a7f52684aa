#include "plan/plan.h"

#include <utility>

#include "plan/message.h"
#include "plan/place.h"
#include "plan/resolve.h"
#include "plan/sides.h"

namespace tcopy {
namespace {

Copy& place(Copy& copy, const Operation& operation, Role from, Role to) {
  for (const auto& [role, label, value] : operation.origins) {
    for (Pair& pair : copy.pairs) {
      if (Axis& axis = role == from ? pair.src : pair.dst;
          (role == from || role == to) && axis.label == label) {
        axis.origin.number = value;
      }
    }
  }
  return copy;
}

// A default size follows from its origin, and so does the extent of a view without one.
Operation take_origins(Request& request) {
  Operation operation;
  const bool has_extents =
      request.dst.view.has_extent() && request.src.view.has_extent();
  for (Role role : {kDst, kSrc}) {
    std::vector<AxisRequest>& axes = (role == kDst ? request.dst : request.src).axes;
    for (int i = 0; has_extents && i < std::ssize(axes) && operation.origins.size() < 8;
         ++i) {
      if (auto& origin = axes[i].origin;
          origin && !origin->varies() && axes[i].kind == AxisRequest::kRegion &&
          (axes[i].size || (role == kDst && !request.fill))) {
        operation.origins.push_back({role, i, std::exchange(origin->number, 0)});
      }
    }
  }
  return operation;
}

}  // namespace

Shaped Plan::result() const {
  Shaped result = shapes.arrays[route.to];
  std::ranges::copy(levels, result.shape.begin());
  return result;
}

Copy Operation::folded_copy() const {
  Copy copy;
  copy.pairs.swap(spare_pairs);
  place(copy = plan->copy, *this, plan->route.from, plan->route.to);
  return copy;
}

Copy Operation::copy() const {
  Copy copy = folded_copy();
  unfold(copy);
  return copy;
}

Operation plan_call(Request request, const Route& route, const Shapes& shapes) {
  thread_local std::array<std::shared_ptr<const Plan>, 16> recent;
  thread_local size_t count = 0;
  Operation operation = take_origins(request);
  for (const auto& plan : recent) {
    if (plan &&
        std::equal(&shapes.arrays[kDst], &shapes.arrays[kStage],
                   &plan->shapes.arrays[kDst]) &&
        plan->shapes.arrays[kStage].type == shapes.arrays[kStage].type &&
        plan->shapes.tables == shapes.tables && plan->request == request &&
        plan->route == route && plan->shapes.items == shapes.items &&
        plan->shapes.arrays[kFill] == shapes.arrays[kFill]) {
      operation.plan = plan;
      if (!operation.origins.empty()) {
        thread_local Copy placed;  // all of whose host origins are set each time
        thread_local std::shared_ptr<const Plan> placed_plan;
        if (placed_plan != plan) {
          placed = (placed_plan = plan)->copy;
        }
        check_host_bounds(place(placed, operation, route.from, route.to));
      }
      return operation;
    }
  }
  operation = replanned(operation, std::move(request), route, shapes);
  recent[count++ % recent.size()] = operation.plan;
  return operation;
}

Operation replanned(Operation operation, Request request, Route route, Shapes shapes) {
  const char* function = request.function;
  const Role from = route.from, to = route.to;
  const auto plan = std::make_shared<Plan>(
      Plan{std::move(request), std::move(route), std::move(shapes)});
  Shaped& stage = plan->shapes.arrays[kStage];
  stage.shape = to == kStage ? Dims() : stage.shape;
  Copy& copy = plan->copy;
  const bool is_indexed = plan->request.indexed;
  Resolved resolved =
      (is_indexed ? resolve_index : resolve_regions)(plan->request, plan->shapes);
  copy = std::move(resolved.copy);
  plan->levels = resolved.levels;
  plan->items = std::move(resolved.items);
  check_host_bounds(place(copy, operation, kSrc, kDst));

  if (is_indexed && to == kStage) {
    stage.shape = resolved.result;
  } else if (!is_indexed && (from == kStage || to == kStage)) {
    Staged staged = stage_regions(plan->request, copy, stage.type, plan->route.staging);
    copy = std::move(from == kSrc || to == kSrc ? staged.gather : staged.scatter);
    if (to == kStage) {
      stage.shape = staged.shape;
    } else if (!std::ranges::equal(
                   std::span(stage.shape).subspan(plan->levels.size()),
                   std::span(staged.shape).subspan(plan->levels.size()))) {
      refuse(function, "transform must be elementwise, but it turned shape ",
             staged.shape, " into ", stage.shape, ".");
    }
  }
  if (to == kSrc || from == kDst) {
    copy = swapped(std::move(copy));
  }
  check_result(function, plan->result().shape);
  plan->can_fault = can_fault(copy);
  operation.plan = plan;
  return operation;
}

Operation transposed(const Operation& operation) {
  const auto plan = std::make_shared<Plan>(*operation.plan);
  plan->shapes.arrays[plan->route.to] = plan->result();  // a cotangent has every level
  std::swap(plan->route.from, plan->route.to);
  plan->copy = swapped(std::move(plan->copy));
  check_result(plan->copy.function, plan->result().shape);
  return {.plan = plan,
          .origins = operation.origins,
          .combine = operation.last_only ? kAssign : kAdd,
          .last_only = operation.combine == kAssign,
          .fill = 0,
          .is_gradient = true,
          .checked = operation.checked};
}

}  // namespace tcopy
