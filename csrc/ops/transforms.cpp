// jvp, vjp and vmap. Each is the primitive again, with another plan or attributes.

#include <mlx/ops.h>

#include "ops/graph.h"
#include "ops/primitive.h"
#include "plan/message.h"

namespace tcopy {
namespace {

// Sums over the vmap levels along which `primal` was shared.
mx::array sum_shared_levels(mx::array gradient, const mx::array& primal, int levels,
                            mx::Stream stream) {
  std::vector<int> axes;
  for (int d = 0; d < levels; ++d) {
    if (primal.shape(d) != gradient.shape(d)) {
      axes.push_back(d);
    }
  }
  return axes.empty() ? gradient : mx::sum(gradient, axes, true, stream);
}

}  // namespace

void CopyRegions::refuse_inplace() const {
  if (attributes_.inplace) {
    refuse(plan_->copy.function, kNoInplaceUnderGrad);
  }
}

void CopyRegions::refuse_opaque_views() const {
  const Request& request = *plan_->request;
  for (const View* view : {&request.src.view, &request.dst.view}) {
    if (view->type || view->moves_bits()) {
      refuse(request.function,
             "Gradients do not pass through a reinterpreted, packed or quantized view. "
             "Use mx.stop_gradient on its array.");
    }
  }
}

// The given arrays, with zeros for `from` if that is not among them. They keep no
// primal alive.
Operands CopyRegions::derived_operands(const std::vector<mx::array>& primals,
                                       ByRole given, Role from) {
  Operands operands = operands_of(primals);
  operands.constant.reset();
  if (!given[from]) {
    operands.constant =
        mx::array(0, dtype_of(plan_->shapes.arrays[plan_->route.to].type));
  }
  for (int role = 0; role < kRoleCount; ++role) {
    auto& array = operands.arrays[role];
    array = given[role] || !array ? given[role] : shape_only(*array, stream());
  }
  return operands;
}

std::vector<mx::array> CopyRegions::jvp(const std::vector<mx::array>& primals,
                                        const std::vector<mx::array>& tangents,
                                        const std::vector<int>& argnums) {
  refuse_inplace();
  const Route& route = plan_->route;
  ByRole arrays;
  Attributes attributes = attributes_;
  attributes.fresh = true;
  for (size_t i = 0; i < argnums.size(); ++i) {
    mx::array tangent = mx::astype(tangents[i], primals[argnums[i]].dtype(), stream());
    if (argnums[i] == source_slot()) {
      arrays[route.from] = tangent;
    }
    if (argnums[i] == target_slot()) {
      arrays[route.to] = tangent;
      attributes.fresh = false;
    }
  }
  refuse_opaque_views();
  return {apply(plan_for(primals), attributes,
                derived_operands(primals, arrays, route.from), stream())};
}

std::vector<mx::array> CopyRegions::vjp(const std::vector<mx::array>& primals,
                                        const std::vector<mx::array>& cotangents,
                                        const std::vector<int>& argnums,
                                        const std::vector<mx::array>& outputs) {
  refuse_inplace();
  refuse_opaque_views();
  const SharedPlan plan = plan_for(primals);
  const Role from = plan->route.from, to = plan->route.to;
  const mx::array cotangent = mx::astype(cotangents[0], outputs[0].dtype(), stream());
  auto run = [&](Plan derived, Attributes attributes, ByRole arrays) {
    // A cotangent has every vmap level in full, and so has a gradient that is added to.
    for (int role = 0; role < kRoleCount; ++role) {
      if (arrays[role]) {
        std::ranges::copy(plan->levels, derived.shapes.arrays[role].shape.begin());
      }
    }
    attributes.checked = attributes_.checked;
    Operands operands =
        derived_operands(primals, std::move(arrays), derived.route.from);
    return apply(std::make_shared<Plan>(std::move(derived)), attributes,
                 std::move(operands), stream());
  };

  std::vector<mx::array> gradients;
  for (int arg : argnums) {
    std::optional<mx::array> gradient;
    ByRole arrays;
    arrays[to] = cotangent;
    if (arg == target_slot()) {
      // What was overwritten has no effect: write zeros over the same regions.
      gradient = attributes_.op == Op::kAssign ? run(*plan, {}, arrays) : cotangent;
    }
    if (arg == source_slot()) {
      // A stage can only be written afresh.
      arrays[from] = from == kStage ? std::nullopt : gradient;
      const Op op = attributes_.op == Op::kAssign ? Op::kAddLast
                    : attributes_.op == Op::kAdd  ? Op::kAdd
                                                  : Op::kAssign;
      // A half type stops counting after a few hundred terms.
      const mx::array part =
          run(transposed(*plan), {.op = op, .fresh = !arrays[from], .widens = true},
              arrays);
      gradient = gradient && !arrays[from] ? mx::add(*gradient, part, stream()) : part;
    }
    gradients.push_back(gradient ? sum_shared_levels(*gradient, primals[arg],
                                                     plan->levels.size(), stream())
                                 : mx::zeros_like(primals[arg], stream()));
  }
  return gradients;
}

std::pair<std::vector<mx::array>, std::vector<int>> CopyRegions::vmap(
    const std::vector<mx::array>& inputs, const std::vector<int>& axes) {
  refuse_inplace();
  auto request = std::make_shared<Request>(*plan_->request);
  ++request->levels;
  Operands operands = operands_of(mapped_first(inputs, axes, stream()));
  Shapes shapes = plan_->shapes;
  for (Shaped& role : shapes.arrays) {
    role.shape.push_back(1);
    std::rotate(role.shape.begin(), role.shape.end() - 1, role.shape.end());
  }
  shapes = shapes_of(request->function, operands, std::move(shapes));
  auto plan = std::make_shared<Plan>(
      make_plan(std::move(request), plan_->route, std::move(shapes)));
  return {{apply(std::move(plan), attributes_, std::move(operands), stream())}, {0}};
}

}  // namespace tcopy
