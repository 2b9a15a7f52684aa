#include "plan/plan.h"

#include "plan/message.h"
#include "plan/place.h"

namespace tcopy {

Shaped Plan::result() const {
  Shaped result = shapes.arrays[route.to];
  std::ranges::copy(levels, result.shape.begin());
  return result;
}

Plan make_plan(std::shared_ptr<const Request> request, Route route, Shapes shapes) {
  const char* function = request->function;
  const Role from = route.from, to = route.to;
  Shaped& stage = shapes.arrays[kStage];
  if (to == kStage) {
    stage.shape = {};
  }
  auto [copy, levels] = resolve(*request, shapes);
  check_host_bounds(copy);

  if (from == kStage || to == kStage) {
    Staged staged = stage_regions(*request, copy, stage.type, route.staging);
    copy = std::move(from == kSrc || to == kSrc ? staged.gather : staged.scatter);
    if (to == kStage) {
      stage.shape = staged.shape;
    } else if (!std::equal(stage.shape.begin() + levels.size(), stage.shape.end(),
                           staged.shape.begin() + levels.size(), staged.shape.end())) {
      refuse(function, "transform must be elementwise, but it turned shape ",
             staged.shape, " into ", stage.shape, ".");
    }
  }
  if (to == kSrc || from == kDst) {
    copy = swapped(std::move(copy));
  }
  Plan plan{std::move(request), std::move(route), std::move(shapes), std::move(copy),
            levels};
  const Dims shape = plan.result().shape;
  if (std::ranges::any_of(shape, [](i64 size) { return size > kMaxInt32; }) ||
      capped_product(shape) > kMaxInt / 16) {
    refuse(function, "A result of shape ", shape,
           " is too large: an axis holds at most ", kMaxInt32, " elements.");
  }
  return plan;
}

Plan transposed(Plan plan) {
  std::swap(plan.route.from, plan.route.to);
  plan.copy = swapped(std::move(plan.copy));
  return plan;
}

}  // namespace tcopy
