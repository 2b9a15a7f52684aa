#include "ops/item_slices.h"

#include <mlx/ops.h>

#include "cpu/batch/footprint.h"
#include "ops/graph.h"

namespace tcopy {
namespace {

bool is_plain(const Operation& operation, const mx::array& cotangent) {
  const Plan& plan = *operation.plan;
  const Shaped& packed = plan.shapes.arrays[kSrc];
  // Where each slice needs a reshape too, copying the items is cheaper up to a larger
  // size.
  const bool reshapes = int(cotangent.ndim()) != plan.shapes.items.rank;
  const i64 least_bytes =
      reshapes ? 4 * least_bytes_to_plan : least_bytes_to_plan / 128;
  return capped_product(packed.shape) / plan.items.count * size_of(packed.type) >=
             least_bytes &&
         plan.levels.empty() && plan.copy.regions == plan.items.count &&
         !plan.copy.reshape &&
         (plan.request.read ||
          (plan.route.to == kDst && plan.request.dst.view.kind == View::kPlain)) &&
         packed.type == type_of(cotangent.dtype());
}

}  // namespace

std::vector<mx::array> item_slices(const Operation& operation,
                                   std::span<const mx::array> arrays,
                                   const mx::array& cotangent, mx::Stream stream) {
  const Plan& plan = *operation.plan;
  if (!is_plain(operation, cotangent) || is_shapeless(stream)) {
    return {};
  }
  const Copy copy = operation.copy();
  HostTables host(plan, arrays);
  const Tables tables = host.readable();
  if (!std::ranges::all_of(tables, &Table::data) ||
      (operation.combine == kAssign && !is_stacked(copy, &Pair::dst) &&
       !cpu::Footprints([&] { return tables; }).elements_if_apart(copy, &Pair::dst))) {
    return {};
  }
  std::vector<mx::array> slices;
  Placer placer(copy, tables);
  for (i64 item = 0; item < copy.regions; ++item) {
    if (placer.place(item) >= Placer::kEmpty) {
      return {};
    }
    const Box& box = placer.box();
    const std::span shape = plan.shapes.items.shape(item);
    mx::Shape start(cotangent.ndim(), 0), stop = cotangent.shape();
    for (int p = 0; p < std::ssize(copy.pairs); ++p) {
      const Axis &src = placer.copy().pairs[p].src, &dst = placer.copy().pairs[p].dst;
      const i64 count = box.count[p];
      if (count != (src.label < 0 ? 1 : shape[src.label]) || src.folds() ||
          dst.folds() || (count > 1 && (src.step != 1 || dst.step != 1))) {
        return {};
      }
      if (dst.present()) {
        start[dst.dim] = box.dst[p];
        stop[dst.dim] = box.dst[p] + count;
      }
    }
    slices.push_back(mx::reshape(mx::slice(cotangent, start, stop, stream),
                                 mx::Shape(shape.begin(), shape.end()), stream));
  }
  return slices;
}

}  // namespace tcopy
