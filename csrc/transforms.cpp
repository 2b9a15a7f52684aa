// jvp, vjp and vmap. Each is the primitive again, with another recipe.

#include <mlx/ops.h>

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

void CopyRegions::refuse_opaque_views() const {
  const Request& request = *recipe_.request;
  for (const View* view : {&request.src.view, &request.dst.view}) {
    if (view->type || view->moves_bits()) {
      refuse(request.function,
             "Gradients do not pass through a reinterpreted, packed or quantized view. "
             "Use mx.stop_gradient on its array.");
    }
  }
}

// The given frames, and zeros in the others, so that they keep no primal alive.
Operands CopyRegions::with_shapes(const std::vector<mx::array>& inputs, Frames given) {
  Operands operands{std::move(given),
                    {inputs.begin() + first_table(inputs), inputs.end()}};
  for (int frame = 0; frame < kFrameCount; ++frame) {
    if (slots_[frame] >= 0 && !operands.frames[frame]) {
      const mx::array& input = inputs[slots_[frame]];
      operands.frames[frame] = zeros_shaped_like(input, input.dtype(), stream());
    }
  }
  return operands;
}

std::vector<mx::array> CopyRegions::jvp(const std::vector<mx::array>& primals,
                                        const std::vector<mx::array>& tangents,
                                        const std::vector<int>& argnums) {
  refuse_opaque_views();
  Frames frames;
  Recipe recipe = recipe_;
  recipe.fresh = true;
  for (size_t i = 0; i < argnums.size(); ++i) {
    mx::array tangent = mx::astype(tangents[i], primals[argnums[i]].dtype(), stream());
    if (argnums[i] == slots_[recipe.route.from]) {
      frames[recipe.route.from] = tangent;
    }
    if (argnums[i] == slots_[recipe.route.to] && !recipe_.fresh) {
      frames[recipe.route.to] = tangent;
      recipe.fresh = false;
    }
  }
  return {apply(std::move(recipe), with_shapes(primals, std::move(frames)), stream())};
}

// Adds the source's gradient to `onto`, or to zeros.
mx::array CopyRegions::source_gradient(const std::vector<mx::array>& primals,
                                       const mx::array& cotangent,
                                       const std::optional<mx::array>& onto) {
  const mx::array& source = primals[slots_[recipe_.route.from]];
  Recipe recipe = recipe_;
  std::swap(recipe.route.from, recipe.route.to);
  recipe.fresh = !onto;
  recipe.op = recipe_.op == Op::kAssign ? Op::kAddLast
              : recipe_.op == Op::kAdd  ? Op::kAdd
                                        : Op::kAssign;

  // A half type stops counting after a few hundred terms, so sums are taken in float32.
  const Copy& copy = prepared_.copy;
  bool is_half = source.dtype() == mx::float16 || source.dtype() == mx::bfloat16;
  bool sums = broadcasts(copy) || recipe_.request->fill ||
              (recipe_.request->stack && !is_stacked(copy, &Pair::src));
  recipe.dtype = is_half && sums ? mx::float32 : source.dtype();

  Frames frames;
  frames[recipe.route.from] = cotangent;
  frames[recipe.route.to] = onto ? mx::astype(*onto, recipe.dtype, stream())
                                 : zeros_shaped_like(source, recipe.dtype, stream());
  Operands operands = with_shapes(primals, std::move(frames));
  if (recipe.route.to == kStage) {
    operands.frames[kStage].reset();
  }
  return mx::astype(apply(std::move(recipe), std::move(operands), stream()),
                    source.dtype(), stream());
}

std::vector<mx::array> CopyRegions::vjp(const std::vector<mx::array>& primals,
                                        const std::vector<mx::array>& cotangents,
                                        const std::vector<int>& argnums,
                                        const std::vector<mx::array>&) {
  refuse_opaque_views();
  const mx::array cotangent = mx::astype(cotangents[0], recipe_.dtype, stream());
  std::vector<mx::array> gradients;
  for (int arg : argnums) {
    std::optional<mx::array> gradient;
    if (arg == slots_[recipe_.route.to] && !recipe_.fresh) {
      gradient = cotangent;
      if (recipe_.op == Op::kAssign) {
        // What was overwritten has no effect: write zeros over the same regions.
        Frames frames;
        frames[recipe_.route.to] = cotangent;
        gradient = apply(recipe_, with_shapes(primals, std::move(frames)), stream());
      }
    }
    if (arg == slots_[recipe_.route.from]) {
      // A stage can only be written afresh.
      bool fuses = recipe_.route.from != kStage;
      mx::array part =
          source_gradient(primals, cotangent, fuses ? gradient : std::nullopt);
      gradient = gradient && !fuses ? mx::add(*gradient, part, stream()) : part;
    }
    gradients.push_back(gradient ? sum_shared_levels(*gradient, primals[arg],
                                                     recipe_.request->levels, stream())
                                 : mx::zeros_like(primals[arg], stream()));
  }
  return gradients;
}

std::pair<std::vector<mx::array>, std::vector<int>> CopyRegions::vmap(
    const std::vector<mx::array>& inputs, const std::vector<int>& axes) {
  auto leading = [&](size_t i) {
    return axes[i] < 0 ? mx::expand_dims(inputs[i], 0, stream())
                       : mx::moveaxis(inputs[i], axes[i], 0, stream());
  };
  std::vector<mx::array> moved;
  for (size_t i = 0; i < inputs.size(); ++i) {
    moved.push_back(leading(i));
  }
  Operands operands{{}, {moved.begin() + first_table(inputs), moved.end()}};
  for (int frame = 0; frame < kFrameCount; ++frame) {
    if (slots_[frame] >= 0) {
      operands.frames[frame] = moved[slots_[frame]];
    }
  }
  auto request = std::make_shared<Request>(*recipe_.request);
  ++request->levels;
  Recipe recipe = recipe_;
  recipe.request = std::move(request);
  return {{apply(std::move(recipe), std::move(operands), stream())}, {0}};
}

}  // namespace tcopy
