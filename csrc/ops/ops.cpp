#include "ops/ops.h"

#include <mlx/ops.h>

#include "backends/tables.h"
#include "ops/graph.h"
#include "ops/transform_stage.h"
#include "plan/message.h"

namespace tcopy {
namespace {

// Plans a call, and raises for all that the host can see is wrong with it.
SharedPlan checked_plan(std::shared_ptr<const Request> request, Route route,
                        Shapes shapes, const Operands& operands, Attributes& attributes,
                        mx::Stream stream) {
  // MLX refuses float64 arrays on a GPU by itself, but cannot see into a view.
  if (stream.device == mx::Device::gpu &&
      (request->src.view.type == kFloat64 || request->dst.view.type == kFloat64)) {
    refuse(request->function, "float64 is not supported on the GPU.");
  }
  auto plan = std::make_shared<Plan>(
      make_plan(std::move(request), std::move(route), std::move(shapes)));
  attributes.checked =
      can_fault(*plan) &&
      check_tables(plan->copy, HostTables(*plan, operands.tables).at_call());
  return plan;
}

// compile merges equal subexpressions and equal scalars, which would give dst's buffer
// to another array. It may yet capture a copy that is made outside it.
mx::array kept_apart(const mx::array& array, mx::Stream stream) {
  if (array.ndim() == 0 && array.is_available()) {
    mx::array row({1}, array.dtype(), nullptr, {});
    row.copy_shared_buffer(array, {1}, array.flags(), 1);
    row.set_status(mx::array::Status::available);
    return mx::reshape(row, {}, stream);
  }
  if (!array.inputs().empty() && !is_made_by(array, {CopyRegions::kInplaceName}) &&
      !is_made_by(array.inputs()[0], {"Gate"})) {
    const bool is_view = is_made_by(
        array, {"AsStrided", "Broadcast", "Contiguous", "Depends", "ExpandDims",
                "Flatten", "Reshape", "Slice", "Split", "Squeeze", "StopGradient",
                "Transpose", "Unflatten", "View"});
    const mx::array input = array.inputs()[0];
    replace_input(
        array, 0,
        gated(is_view ? kept_apart(input, stream) : input, std::nullopt, stream));
  }
  return array;
}

void check_traced_inplace(const char* function, const Operands& operands) {
  std::vector<mx::array> arrays;
  for (const auto& array : operands.arrays) {
    if (array) {
      arrays.push_back(*array);
    }
  }
  if (is_differentiated(std::move(arrays))) {
    refuse(function, kNoInplaceUnderGrad);
  }
  const mx::array& dst = *operands.arrays[kDst];
  if (!awaits_arguments({dst})) {
    refuse(
        function,
        "inplace=True cannot be used under grad or vmap, and under compile dst must be "
        "an argument of the function or be computed from one. This dst is captured.");
  }
}

}  // namespace

mx::array copy_regions(Call call, mx::array dst, mx::array src,
                       const Transform& transform, bool accumulate, bool inplace,
                       mx::Stream stream) {
  const char* function = call.request->function;
  Attributes attributes{.op = accumulate ? Op::kAdd : Op::kAssign, .inplace = inplace};
  Operands operands{{std::move(dst), std::move(src)}, std::move(call.tables)};
  SharedPlan plan =
      checked_plan(std::move(call.request), {}, shapes_of(function, operands), operands,
                   attributes, stream);
  if (transform) {
    plan = stage_transform(*plan, attributes, operands, transform, stream);
  }
  if (inplace && is_tracing()) {
    check_traced_inplace(function, operands);
  }
  if (inplace) {
    operands.arrays[kDst] = kept_apart(*operands.arrays[kDst], stream);
  }
  return apply(std::move(plan), attributes, std::move(operands), stream);
}

mx::array read_regions(Call call, mx::array src, std::optional<mx::Dtype> dtype,
                       mx::Stream stream) {
  Attributes attributes{.fresh = true};
  Operands operands{{std::nullopt, std::move(src)}, std::move(call.tables)};
  Shapes shapes = shapes_of(call.request->function, operands);
  shapes.arrays[kStage].type =
      dtype ? type_of(*dtype)
            : call.request->src.view.type.value_or(shapes.arrays[kSrc].type);
  SharedPlan plan = checked_plan(std::move(call.request), {kSrc, kStage},
                                 std::move(shapes), operands, attributes, stream);
  return apply(std::move(plan), attributes, std::move(operands), stream);
}

}  // namespace tcopy
