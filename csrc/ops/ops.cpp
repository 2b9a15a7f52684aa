#include "ops/ops.h"

#include <mlx/ops.h>

#include "ops/graph.h"
#include "ops/transform_stage.h"

namespace tcopy {
namespace {

// Plans a call, and raises for all that the host can see is wrong with it.
Operation checked_plan(Request request, const Route& route, const Shapes& shapes,
                       const Operands& operands, mx::Stream stream) {
  // MLX refuses float64 arrays on a GPU by itself, but cannot see into a view.
  if (stream.device == mx::Device::gpu &&
      (request.src.view.type == kFloat64 || request.dst.view.type == kFloat64)) {
    refuse(request.function, "float64 is not supported on the GPU.");
  }
  Operation operation = plan_call(std::move(request), route, shapes);
  operation.checked =
      can_fault(*operation.plan) &&
      check_tables(operation.copy(),
                   HostTables(*operation.plan, operands.tables).readable());
  return operation;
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
  if (!array.inputs().empty() && !is_made_by(array, {kInplaceName}) &&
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

void check_traced_inplace(const char* function, const ByRole& arrays) {
  const mx::array& dst = *arrays[kDst];
  if (is_differentiated({dst, *(arrays[kStage] ? arrays[kStage] : arrays[kSrc])})) {
    refuse(function, kNoInplaceUnderGrad);
  }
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
  const char* function = call.request.function;
  Operands operands{{std::move(dst), std::move(src)}, std::move(call.tables)};
  Operation operation = checked_plan(std::move(call.request), {},
                                     shapes_of(function, operands), operands, stream);
  if (transform) {
    operation = stage_transform(operation, operands, transform, stream);
  }
  operation.combine = accumulate ? kAdd : kAssign;
  if ((operation.inplace = inplace)) {
    if (is_tracing()) {
      check_traced_inplace(function, operands.arrays);
    }
    operands.arrays[kDst] = kept_apart(*operands.arrays[kDst], stream);
  }
  return apply(std::move(operation), std::move(operands), stream);
}

mx::array read_regions(Call call, mx::array src, std::optional<mx::Dtype> dtype,
                       mx::Stream stream) {
  Operands operands{{std::nullopt, std::move(src)}, std::move(call.tables)};
  Shapes shapes = shapes_of(call.request.function, operands);
  shapes.arrays[kStage].type =
      dtype ? type_of(*dtype)
            : call.request.src.view.type.value_or(shapes.arrays[kSrc].type);
  Operation operation =
      checked_plan(std::move(call.request), {kSrc, kStage}, shapes, operands, stream);
  operation.fill = 0;
  return apply(std::move(operation), std::move(operands), stream);
}

}  // namespace tcopy
