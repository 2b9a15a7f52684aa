#include "ops/ops.h"

#include <mlx/ops.h>

#include <cstring>

#include "ops/graph.h"
#include "ops/transform_stage.h"
#include "plan/resolve.h"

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
  // Settled slices are host origins, which share a plan. A trace may meet new shapes.
  if (request.indexed && !is_tracing()) {
    settle_slices(request, shapes);
  }
  Operation operation = plan_call(std::move(request), route, shapes);
  operation.checked =
      operation.plan->can_fault &&
      check_tables(operation.copy(),
                   HostTables(*operation.plan, operands.tables).readable());
  return operation;
}

// The bits of a constant whose elements are all one that the host can read.
std::optional<u64> constant_bits(const mx::array& array) {
  const mx::array* value = &array;
  while (value->status() == mx::array::Status::unscheduled &&
         is_made_by(*value, {"Full", "Broadcast"})) {
    value = &value->inputs()[0];
  }
  // An argument of grad may have lost its tracer flag, but grad still holds it.
  if (value->size() != 1 || !is_readable(*value) ||
      (is_tracing() && (value == &array || !value->is_donatable()))) {
    return std::nullopt;
  }
  u64 bits = 0;
  std::memcpy(&bits, value->data<char>(), value->itemsize());
  return bits;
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

void check_traced_inplace(const char* function, const Operands& operands) {
  const auto& [dst, src, stage, fill] = operands.arrays;
  std::vector<mx::array> arrays = stage ? std::vector{*stage}
                                  : src ? std::vector{*src}
                                        : operands.items;
  arrays.push_back(*dst);
  if (is_differentiated(std::move(arrays))) {
    refuse(function, kNoInplaceUnderGrad);
  }
  if (!awaits_arguments({*dst})) {
    refuse(
        function,
        "inplace=True cannot be used under grad or vmap, and under compile dst must be "
        "an argument of the function or be computed from one. This dst is captured.");
  }
}

}  // namespace

mx::array copy_regions(Call call, mx::array dst, std::optional<mx::array> src,
                       const Transform& transform, bool inplace, mx::Stream stream) {
  const char* function = call.request.function;
  Operands operands{
      {std::move(dst), std::move(src)}, std::move(call.tables), std::move(call.items)};
  Operation operation = checked_plan(std::move(call.request), {},
                                     shapes_of(function, operands), operands, stream);
  if (transform) {
    operation = stage_transform(operation, operands, transform, stream);
  }
  operation.combine = operation.plan->request.accumulates ? kAdd : kAssign;
  if ((operation.inplace = inplace)) {
    if (is_tracing()) {
      check_traced_inplace(function, operands);
    }
    operands.arrays[kDst] = kept_apart(*operands.arrays[kDst], stream);
  } else if (const mx::array& target = *operands.arrays[kDst];
             is_made_by(target, {"Full"}) && (operation.fill = constant_bits(target))) {
    operands.arrays[kDst].reset();  // so mx.zeros is never evaluated
  }
  return apply(std::move(operation), std::move(operands), stream);
}

mx::array read_regions(Call call, std::optional<mx::array> src,
                       std::optional<mx::Dtype> dtype,
                       const std::optional<mx::array>& fill, mx::Stream stream) {
  const Type type = dtype ? type_of(*dtype)
                          : call.request.src.view.type.value_or(
                                type_of((src ? *src : call.items[0]).dtype()));
  Operands operands{
      {std::nullopt, std::move(src)}, std::move(call.tables), std::move(call.items)};
  const std::optional<u64> bits =
      fill && type_of(fill->dtype()) == type ? constant_bits(*fill) : std::nullopt;
  if (fill && !bits) {
    operands.arrays[kFill] = mx::astype(*fill, dtype_of(type), stream);
  }
  Shapes shapes = shapes_of(call.request.function, operands);
  shapes.arrays[kStage].type = type;
  Operation operation =
      checked_plan(std::move(call.request), {kSrc, kStage}, shapes, operands, stream);
  operation.fill = bits.value_or(0);
  operation.fills_from_array = operands.arrays[kFill].has_value();
  return apply(std::move(operation), std::move(operands), stream);
}

}  // namespace tcopy
