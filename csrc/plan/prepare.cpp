#include "plan/prepare.h"

#include "plan/message.h"
#include "plan/place.h"
#include "plan/stage.h"

namespace tcopy {

Prepared prepare(const Request& request, Route route, const Shapes& shapes,
                 Type result_type) {
  const auto [from, to, mirror] = route;
  const Shaped& stage = shapes.stage;
  auto [copy, levels] = resolve(request, shapes);
  check_host_bounds(copy);

  Dims shape = to == kSrc ? shapes.src.shape : shapes.dst.shape;
  if (from == kStage || to == kStage) {
    Staged staged =
        stage_regions(request, copy, to == kStage ? result_type : stage.type, mirror);
    copy = std::move(from == kSrc || to == kSrc ? staged.gather : staged.scatter);
    if (to == kStage) {
      shape = staged.shape;
    } else if (!std::equal(stage.shape.begin() + levels.size(), stage.shape.end(),
                           staged.shape.begin() + levels.size(), staged.shape.end())) {
      refuse(request.function, "transform must be elementwise, but it turned shape ",
             staged.shape, " into ", stage.shape, ".");
    }
  }
  if (to == kSrc || from == kDst) {
    copy = swapped(std::move(copy));
  }
  std::ranges::copy(levels, shape.begin());
  if (std::ranges::any_of(shape, [](i64 size) { return size > kMaxInt32; }) ||
      capped_product(shape) > kMaxInt / 16) {
    refuse(request.function, "A result of shape ", shape,
           " is too large: an axis holds at most ", kMaxInt32, " elements.");
  }
  return {std::move(copy), levels, shape};
}

}  // namespace tcopy
