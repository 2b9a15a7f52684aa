// Building the primitive, and planning it for the shapes of its inputs.

#include "ops/primitive.h"

#include <mlx/ops.h>

#include "backends/tables.h"
#include "ops/graph.h"
#include "plan/message.h"

namespace tcopy {
namespace {

mx::Shape result_shape(const Plan& plan) {
  const Dims shape = plan.result().shape;
  return {shape.begin(), shape.end()};
}

}  // namespace

mx::Dtype dtype_of(Type type) {
  return mx::Dtype(mx::Dtype::Val(type), size_of(type));
}

void check_rank(const char* function, const mx::array& array, size_t extra_axes) {
  if (array.ndim() > kMaxRank + extra_axes) {
    refuse(function, "An array has ", i64(array.ndim()), " axes, but the limit is ",
           kMaxRank, ".");
  }
}

Shapes shapes_of(const char* function, const Operands& operands, Shapes shapes) {
  // A stage and a table have an axis for the regions.
  auto checked = [&](const mx::array& array, size_t extra_axes) {
    check_rank(function, array, extra_axes);
    return shaped(array);
  };
  for (int role = 0; role < kRoleCount; ++role) {
    if (const auto& array = operands.arrays[role]) {
      shapes.arrays[role] = checked(*array, role == kStage);
    }
  }
  shapes.tables.clear();
  for (const mx::array& table : operands.tables) {
    shapes.tables.push_back(checked(table, 1));
  }
  return shapes;
}

std::optional<mx::array> shape_only(const mx::array& array, mx::Stream stream) {
  return is_shapeless(stream) ? std::optional(mx::stop_gradient(array, stream))
                              : std::nullopt;
}

mx::array apply(SharedPlan plan, Attributes attributes, Operands operands,
                mx::Stream stream) {
  // An array that stands for two arrays is one input, or its buffer could not be
  // reused.
  std::vector<mx::array> inputs;
  inputs.reserve(2 + operands.tables.size());
  CopyRegions::Slots slots;
  for (int slot = 0; slot < std::ssize(slots); ++slot) {
    auto& array = slot < kRoleCount ? operands.arrays[slot] : operands.constant;
    slots[slot] =
        array ? std::ranges::find(inputs, array->id(), &mx::array::id) - inputs.begin()
              : -1;
    if (slots[slot] == std::ssize(inputs)) {
      inputs.push_back(std::move(*array));
    }
  }
  std::ranges::move(operands.tables, std::back_inserter(inputs));
  mx::Shape shape = result_shape(*plan);
  const mx::Dtype dtype = dtype_of(plan->shapes.arrays[plan->route.to].type);
  return mx::array(
      std::move(shape), dtype,
      std::make_shared<CopyRegions>(stream, std::move(plan), attributes, slots),
      std::move(inputs));
}

CopyRegions::CopyRegions(mx::Stream stream, SharedPlan plan, Attributes attributes,
                         Slots slots)
    : UnaryPrimitive(stream),
      plan_(std::move(plan)),
      attributes_(attributes),
      slots_(slots) {
  if (attributes.inplace && !is_tracing()) {
    written_.emplace();
  }
}

Operands CopyRegions::operands_of(const std::vector<mx::array>& inputs) const {
  const auto tables = tables_of(inputs);
  Operands operands{{}, {tables.begin(), tables.end()}};
  for (int slot = 0; slot < std::ssize(slots_); ++slot) {
    if (slots_[slot] >= 0) {
      (slot < kRoleCount ? operands.arrays[slot] : operands.constant) =
          inputs[slots_[slot]];
    }
  }
  return operands;
}

SharedPlan CopyRegions::plan_for(const std::vector<mx::array>& inputs) const {
  const Shapes& shapes = plan_->shapes;
  auto has_shape = [](const mx::array& array, const Shaped& known) {
    return std::ranges::equal(array.shape(), known.shape);
  };
  bool same = std::ranges::equal(tables_of(inputs), shapes.tables, has_shape);
  for (int role = 0; role < kRoleCount; ++role) {
    same &= slots_[role] < 0 || has_shape(inputs[slots_[role]], shapes.arrays[role]);
  }
  return same ? plan_
              : std::make_shared<Plan>(make_plan(
                    plan_->request, plan_->route,
                    shapes_of(plan_->copy.function, operands_of(inputs), shapes)));
}

std::vector<mx::Shape> CopyRegions::output_shapes(
    const std::vector<mx::array>& inputs) {
  return {result_shape(*plan_for(inputs))};
}

bool CopyRegions::is_equivalent(const mx::Primitive& other) const {
  const auto& that = static_cast<const CopyRegions&>(other);
  return !attributes_.inplace && that.attributes_ == attributes_ &&
         that.slots_ == slots_ && *that.plan_->request == *plan_->request &&
         that.plan_->route == plan_->route && that.plan_->shapes == plan_->shapes;
}

}  // namespace tcopy
