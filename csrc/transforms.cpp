// jvp, vjp and vmap. Each is the primitive again, with another plan or recipe.

#include <mlx/ops.h>

#include "graph.h"
#include "plan/message.h"
#include "primitive.h"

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
  if (recipe_.inplace) {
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

// The given frames, with zeros for `from` if that is not among them. They keep no
// primal alive.
Operands CopyRegions::derived_operands(const std::vector<mx::array>& primals,
                                       Frames given, Frame from) {
  Operands operands = operands_of(primals);
  operands.constant.reset();
  if (!given[from]) {
    operands.constant =
        mx::array(0, dtype_of(plan_->shapes.frames[plan_->route.to].type));
  }
  for (int frame = 0; frame < kFrameCount; ++frame) {
    auto& array = operands.frames[frame];
    array = given[frame] || !array ? given[frame] : shape_only(*array, stream());
  }
  return operands;
}

std::vector<mx::array> CopyRegions::jvp(const std::vector<mx::array>& primals,
                                        const std::vector<mx::array>& tangents,
                                        const std::vector<int>& argnums) {
  refuse_inplace();
  const Route& route = plan_->route;
  Frames frames;
  Recipe recipe = recipe_;
  recipe.fresh = true;
  for (size_t i = 0; i < argnums.size(); ++i) {
    mx::array tangent = mx::astype(tangents[i], primals[argnums[i]].dtype(), stream());
    if (argnums[i] == source_slot()) {
      frames[route.from] = tangent;
    }
    if (argnums[i] == target_slot()) {
      frames[route.to] = tangent;
      recipe.fresh = false;
    }
  }
  refuse_opaque_views();
  return {apply(plan_for(primals), recipe,
                derived_operands(primals, frames, route.from), stream())};
}

std::vector<mx::array> CopyRegions::vjp(const std::vector<mx::array>& primals,
                                        const std::vector<mx::array>& cotangents,
                                        const std::vector<int>& argnums,
                                        const std::vector<mx::array>& outputs) {
  refuse_inplace();
  refuse_opaque_views();
  const SharedPlan plan = plan_for(primals);
  const Frame from = plan->route.from, to = plan->route.to;
  const mx::array cotangent = mx::astype(cotangents[0], outputs[0].dtype(), stream());
  auto run = [&](Plan derived, Recipe recipe, Frames frames) {
    // A cotangent has every vmap level in full, and so has a gradient that is added to.
    for (int frame = 0; frame < kFrameCount; ++frame) {
      if (frames[frame]) {
        std::ranges::copy(plan->levels, derived.shapes.frames[frame].shape.begin());
      }
    }
    recipe.checked = recipe_.checked;
    Operands operands =
        derived_operands(primals, std::move(frames), derived.route.from);
    return apply(std::make_shared<Plan>(std::move(derived)), recipe,
                 std::move(operands), stream());
  };

  std::vector<mx::array> gradients;
  for (int arg : argnums) {
    std::optional<mx::array> gradient;
    Frames frames;
    frames[to] = cotangent;
    if (arg == target_slot()) {
      // What was overwritten has no effect: write zeros over the same regions.
      gradient = recipe_.op == Op::kAssign ? run(*plan, {}, frames) : cotangent;
    }
    if (arg == source_slot()) {
      // A stage can only be written afresh.
      frames[from] = from == kStage ? std::nullopt : gradient;
      const Op op = recipe_.op == Op::kAssign ? Op::kAddLast
                    : recipe_.op == Op::kAdd  ? Op::kAdd
                                              : Op::kAssign;
      // A half type stops counting after a few hundred terms.
      const mx::array part =
          run(transposed(*plan), {.op = op, .fresh = !frames[from], .widens = true},
              frames);
      gradient = gradient && !frames[from] ? mx::add(*gradient, part, stream()) : part;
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
  for (Shaped& frame : shapes.frames) {
    frame.shape.push_back(1);
    std::rotate(frame.shape.begin(), frame.shape.end() - 1, frame.shape.end());
  }
  shapes = shapes_of(request->function, operands, std::move(shapes));
  auto plan = std::make_shared<Plan>(
      make_plan(std::move(request), plan_->route, std::move(shapes)));
  return {{apply(std::move(plan), recipe_, std::move(operands), stream())}, {0}};
}

}  // namespace tcopy
