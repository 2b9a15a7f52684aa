#include "ops.h"

#include "plan/message.h"
#include "primitive.h"

namespace tcopy {
namespace {

mx::Dtype dtype_of(const View& view, const mx::array& array) {
  return view.type ? mx::Dtype(mx::Dtype::Val(*view.type), size_of(*view.type))
                   : array.dtype();
}

// MLX refuses float64 arrays on a GPU by itself, but cannot see into a view.
void refuse_float64_views(const Request& request, mx::Stream stream) {
  if (stream.device == mx::Device::gpu &&
      (request.src.view.type == kFloat64 || request.dst.view.type == kFloat64)) {
    refuse(request.function, "float64 is not supported on the GPU.");
  }
}

void refuse_traced(const char* function, const Operands& operands) {
  bool traced = std::ranges::any_of(operands.tables, &mx::array::is_tracer);
  for (const auto& array : operands.frames) {
    traced |= array && array->is_tracer();
  }
  if (traced) {
    refuse(function,
           "inplace=True cannot be used under grad, vmap or compile. Drop it: "
           "dst's buffer is still reused where nothing else holds it.");
  }
}

// Whether the source regions, stacked, could be far larger than the source.
bool needs_mirror(const Request& request, const Operands& operands) {
  std::vector<Shaped> tables;
  for (const mx::array& table : operands.tables) {
    tables.push_back(shaped(request.function, table));
  }
  Copy copy = resolve(request, {shaped(request.function, *operands.frames[kDst]),
                                shaped(request.function, *operands.frames[kSrc]),
                                {},
                                tables})
                  .copy;
  return std::ranges::any_of(copy.pairs, [](const Pair& pair) {
    return pair.src.present() &&
           (pair.size.varies() || pair.size.number / 4 > pair.src.extent);
  });
}

// Reads the source regions, transforms them, and makes that the recipe's source.
void stage_transform(Recipe& recipe, Operands& operands, const Transform& transform,
                     mx::Stream stream) {
  const Request& request = *recipe.request;
  mx::array &dst = *operands.frames[kDst], &src = *operands.frames[kSrc];
  recipe.route.mirror = needs_mirror(request, operands);
  mx::array region = apply(
      {.request = recipe.request,
       .route = {kSrc, kStage, recipe.route.mirror},
       .fresh = true,
       .reports = false,
       .dtype = dtype_of(request.src.view, src)},
      {{zeros_shaped_like(dst, dst.dtype(), stream), src}, operands.tables}, stream);
  operands.frames[kStage] = transform(region);
  src = zeros_shaped_like(src, src.dtype(), stream);
  recipe.route.from = kStage;
}

}  // namespace

mx::array copy_regions(Call call, mx::array dst, mx::array src,
                       const Transform& transform, bool accumulate, bool inplace,
                       mx::Stream stream) {
  refuse_float64_views(*call.request, stream);
  Recipe recipe{.request = std::move(call.request),
                .op = accumulate ? Op::kAdd : Op::kAssign,
                .inplace = inplace,
                .reports = call.reports,
                .dtype = dst.dtype()};
  Operands operands{{std::move(dst), std::move(src)}, std::move(call.tables)};
  if (transform) {
    stage_transform(recipe, operands, transform, stream);
  }
  if (inplace) {
    refuse_traced(recipe.request->function, operands);
  }
  return apply(std::move(recipe), std::move(operands), stream, true);
}

mx::array read_regions(Call call, mx::array src, std::optional<mx::Dtype> dtype,
                       mx::Stream stream) {
  refuse_float64_views(*call.request, stream);
  const mx::Dtype result_type = dtype.value_or(dtype_of(call.request->src.view, src));
  return apply({.request = std::move(call.request),
                .route = {kSrc, kStage},
                .fresh = true,
                .reports = call.reports,
                .dtype = result_type},
               {{std::nullopt, std::move(src)}, std::move(call.tables)}, stream, true);
}

}  // namespace tcopy
