#include "plan/sides.h"

#include "plan/message.h"

namespace tcopy {
namespace {

const SideRequest& side_of(const Request& request, Role role) {
  return role == kDst ? request.dst : request.src;
}

}  // namespace

Dims find_levels(const Request& request, const Shapes& shapes) {
  Dims levels;
  for (int level = 0; level < request.levels; ++level) {
    i64 size = 1;
    auto meet = [&](const Shaped& array) {
      i64 own = array.shape.empty() ? 1 : array.shape[level];
      if (own != 1 && size != 1 && own != size) {
        refuse(request.function, "Inputs have vmap sizes ", size, " and ", own, ".");
      }
      size = own == 1 ? size : own;
    };
    std::ranges::for_each(shapes.arrays, meet);
    std::ranges::for_each(shapes.tables, meet);
    levels.push_back(size);
  }
  return levels;
}

Layout open_side(const Request& request, const Shapes& shapes, Role role,
                 const char* name) {
  const SideRequest& side = side_of(request, role);
  const View& view = side.view;
  const Shaped& array = shapes.arrays[role];
  const char* function = request.function;
  Layout layout = lay_out(function, view, array, request.levels);
  layout.side.name = name;
  if (std::ssize(layout.axes) + request.levels > kMaxRank) {
    refuse(function, name, " has more than ", kMaxRank, " axes under vmap.");
  }
  const int rank = layout.axes.size() - (role == kSrc && request.stack);
  if (view.moves_bits() && (rank == 0 || !side.given(rank - 1).step.is(1))) {
    refuse(function, "The last axis of a packed or quantized ", name,
           " must be part of the region and have step 1.");
  }
  if (request.levels > 0 && view.type &&
      capped_product(std::span(array.shape).subspan(request.levels)) *
              size_of(array.type) % size_of(*view.type) !=
          0) {
    refuse(function, "Under vmap, each item of a reinterpreted ", name,
           " must hold a whole number of ", size_of(*view.type), "-byte elements.");
  }
  return layout;
}

void follow(const Request& request, Role role, const Side& side, int label,
            Axis& axis) {
  const SideRequest& asked = side_of(request, role);
  const AxisRequest& given = asked.given(label);
  const char* function = request.function;
  axis.label = label;
  axis.step = given.step.varies() ? 1 : given.step.number;
  axis.steps = given.step.varies() ? given.step : Value();
  axis.origin = given.origin.value_or(
      Value{axis.step > 0 ? 0 : std::max<i64>(axis.extent - 1, 0)});
  axis.boundary = given.boundary;
  if (axis.boundary < kWrap) {
    return;
  }
  if (role == kDst && !request.accumulates && axis.boundary != kWrap) {
    refuse(function, side.name, " axis ", label,
           " can repeat its edge or be mirrored only in a sum, since several elements "
           "would meet. ",
           request.indexed ? "Use add()."
                           : "Pass accumulate=True, or give the mode as src_bounds.");
  }
  if (role == kDst && !request.accumulates) {
    axis.boundary = kLastLap;
  }
  // Moving bits cannot repeat or mirror the elements within a byte or a group.
  if (asked.view.moves_bits() && label + 1 == std::ssize(asked.axes) &&
      given.boundary != kWrap && asked.view.bits != 8) {
    axis.boundary = kRaise;
  } else if (!asked.view.has_extent() || axis.extent > kLongestFold) {
    refuse(function, side.name, " axis ", label,
           " can be wrapped, extended or mirrored only if it has a size, of at most ",
           i64(kLongestFold),
           ". Give its view such a shape, or name other axes in a dict "
           "of bounds.");
  }
}

void refuse_aliased_dst(const Request& request, const Side& dst) {
  if (dst.aliased) {
    refuse(request.function, "Two coordinates of the dst view, with strides ",
           to_dims(*request.dst.view.strides),
           ", share an element. A destination must not overlap itself.");
  }
}

void check_result(const char* function, const Dims& shape) {
  if (std::ranges::any_of(shape, [](i64 size) { return size > kMaxInt32; }) ||
      capped_product(shape) > kMaxInt / 16) {
    refuse(function, "A result of shape ", shape,
           " is too large: an axis holds at most ", kMaxInt32, " elements.");
  }
}

// A vmap level is an axis of the batch, or for one host region an ordinary axis.
void add_batch(Copy& copy, const Request& request, const Dims& levels,
               const Dims& axes) {
  const bool counted = !axes.empty() || !request.tables.empty();
  copy.function = request.function;
  copy.batch.assign(levels.begin(), counted ? levels.end() : levels.begin());
  copy.batch.insert(copy.batch.end(), axes.begin(), axes.end());
  copy.listed = axes.empty() ? -1 : levels.size();
  if ((copy.regions = capped_product(copy.batch)) > kMaxInt32) {
    refuse(request.function, "There are ", copy.regions,
           " regions, but one operation takes ", kMaxInt32, " at most.");
  }
  for (int d = 0; d < levels.size(); ++d) {
    const Axis axis{counted ? copy.counter(d) : Value{}, 1, levels[d], 1, {}, d};
    const bool has_dst = !request.read || request.indexed;
    copy.pairs.push_back({{counted ? 1 : levels[d]}, axis, has_dst ? axis : Axis{}});
  }
}

void add_width_and_guard(Copy& copy, const Request& request, const Layout& src,
                         const Layout& dst) {
  if (src.width) {
    copy.pairs.push_back({{src.width->extent}, *src.width, dst.width.value_or(Axis{})});
  }
  if (request.guard) {
    copy.pairs.push_back(
        {.src = {.origin = *request.guard, .step = 1, .label = kGuardAxis}});
  }
}

}  // namespace tcopy
