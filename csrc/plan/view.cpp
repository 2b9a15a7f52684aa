#include "plan/view.h"

#include <numeric>

#include "plan/message.h"

namespace tcopy {
namespace {

// Small enough that sums of a few byte offsets never overflow.
constexpr i64 kMaxReach = i64(1) << 56;

Dims item_shape(const Shaped& array, int skip) {
  return to_dims(std::span(array.shape.begin() + skip, array.shape.end()));
}

// The view's elements that the array holds.
i64 capacity(const View& view, const Shaped& array, int skip) {
  return capped_product(capped_product(item_shape(array, skip)), size_of(array.type)) /
         size_of(view.type.value_or(array.type));
}

Dims physical_shape(const char* function, const View& view, const Shaped& array,
                    int skip) {
  if (view.shape) {
    return to_dims(*view.shape);
  }
  Dims shape = item_shape(array, skip);
  int item = size_of(view.type.value_or(array.type));
  if (item != size_of(array.type)) {
    i64 row_bytes = (shape.empty() ? 1 : shape.back()) * size_of(array.type);
    if (shape.empty() || row_bytes % item != 0) {
      refuse(function, "Cannot view an array of shape ", shape, " as ", item,
             "-byte elements without a shape: its last axis must hold a whole number "
             "of them.");
    }
    shape.back() = row_bytes / item;
  }
  return shape;
}

void check_inside(const char* function, const Dims& shape, const Dims& strides,
                  i64 offset, i64 available) {
  i64 before = 0, after = 0;
  for (int i = 0; i < shape.size(); ++i) {
    if (shape[i] < 0) {
      refuse(function, "The view's shape ", shape, " has a negative size.");
    }
    i64& reach = strides[i] < 0 ? before : after;
    reach = capped_sum(
        reach, capped_product(std::max<i64>(shape[i] - 1, 0), magnitude(strides[i])));
  }
  i64 count = capped_product(shape);
  if (std::max({before, after, count, magnitude(offset)}) > kMaxReach) {
    refuse(function, "A view of shape ", shape, ", strides ", strides, " and offset ",
           offset, " overflows: its size and offsets must stay below 2**56.");
  }
  bool inside = count == 0 ? offset >= 0 && offset <= available
                           : offset >= before && offset + after < available;
  if (!inside) {
    refuse(function, "A view of shape ", shape, ", strides ", strides, " and offset ",
           offset, " reaches elements [", offset - before, ", ", offset + after + 1,
           "), but must lie inside the ", available, " that its array holds.");
  }
}

std::vector<i64> checked_tiling(const char* function, const View& view, int rank) {
  if (view.tiling.empty()) {
    return std::vector<i64>(rank, 1);
  }
  i64 total = 0;
  for (i64 count : view.tiling) {
    total = count < 1 ? kMaxInt : capped_sum(total, count);
  }
  if (total != rank) {
    refuse(function, "The tiling ", to_dims(view.tiling), " does not fit ", rank,
           " physical axes: its counts must be at least 1 and add up to ", rank, ".");
  }
  return view.tiling;
}

void lay_out_strided(const char* function, Layout& layout, const View& view,
                     const Dims& shape, i64 available) {
  Dims strides = view.strides ? to_dims(*view.strides) : row_major_strides(shape);
  if (strides.size() != shape.size()) {
    refuse(function, "The view's shape ", shape, " and strides ", strides,
           " must have one entry for each axis.");
  }
  check_inside(function, shape, strides, view.offset, available);

  std::vector<i64> tiling = checked_tiling(function, view, shape.size());
  std::vector<std::vector<Fragment>> digits(tiling.size());
  std::vector<Fragment> physical;
  for (i64 level = 0; std::ssize(physical) < shape.size(); ++level) {
    for (size_t i = 0; i < tiling.size(); ++i) {
      if (level < tiling[i]) {
        int next = physical.size();
        physical.push_back({shape[next], strides[next]});
        digits[i].push_back(physical.back());
      }
    }
  }
  layout.axes.clear();
  for (const auto& axis_digits : digits) {
    layout.axes.push_back(axis_of(axis_digits));
    layout.axes.back().label = layout.axes.size() - 1;
  }
  layout.side.aliased = view.strides && shares_elements(std::move(physical));
}

// Whether axes[i...] can step `target` elements, with each step count below its
// extent in size. Axes are sorted by falling stride; reach[i] is their longest trip.
// The search can take exponential time, so it says yes once `tries` runs out.
bool can_step(const std::vector<Fragment>& axes, const std::vector<i64>& reach,
              size_t i, i64 target, bool moved, i64& tries) {
  if (--tries < 0) {
    return true;
  }
  if (i == axes.size()) {
    return moved && target == 0;
  }
  auto [extent, stride] = axes[i];
  target = std::abs(target);
  i64 least = target > reach[i + 1] ? ceil_div(target - reach[i + 1], stride)
                                    : -((reach[i + 1] - target) / stride);
  i64 most = std::min(extent - 1, (target + reach[i + 1]) / stride);
  for (i64 k = std::max(least, moved ? 1 - extent : 0); k <= most; ++k) {
    if (can_step(axes, reach, i + 1, target - k * stride, moved || k != 0, tries)) {
      return true;
    }
  }
  return false;
}

}  // namespace

int View::rank(int array_rank) const {
  return !tiling.empty() ? tiling.size()
         : shape         ? shape->size()
         : strides       ? strides->size()
                         : array_rank;
}

bool shares_elements(std::vector<Fragment> axes) {
  if (std::ranges::count(axes, 0, &Fragment::extent)) {
    return false;
  }
  std::erase_if(axes, [](Fragment f) { return f.extent == 1; });
  for (Fragment& axis : axes) {
    axis.stride = std::abs(axis.stride);
  }
  std::ranges::sort(axes, std::greater(), &Fragment::stride);
  std::vector<i64> reach(axes.size() + 1);
  i64 count = 1;
  for (int i = axes.size() - 1; i >= 0; --i) {
    reach[i] = reach[i + 1] + (axes[i].extent - 1) * axes[i].stride;
    count = capped_product(count, axes[i].extent);
    if (count > reach[i] + 1) {
      return true;  // more coordinates than elements
    }
  }
  i64 tries = 10'000'000;
  return can_step(axes, reach, 0, 0, false, tries);
}

Layout lay_out(const char* function, const View& view, const Shaped& array, int skip) {
  Layout layout;
  layout.side.type = view.type.value_or(array.type);
  if (view.kind == View::kStrided) {
    layout.side.offset = view.offset;
    layout.side.dense_from = skip;
    if (view.has_extent()) {
      lay_out_strided(function, layout, view,
                      physical_shape(function, view, array, skip),
                      capacity(view, array, skip));
    } else if (!view.tiling.empty()) {
      refuse(function, "A view with a tiling and strides needs a shape too.");
    } else {
      for (size_t i = 0; i < view.strides->size(); ++i) {
        layout.axes.push_back({.extent = kMaxReach, .label = int(i)});
      }
    }
    return layout;
  }

  layout.axes.reserve(array.shape.size() - skip);
  for (int d = skip; d < array.shape.size(); ++d) {
    layout.axes.push_back(
        {.extent = array.shape[d], .stride = 1, .dim = d, .label = d - skip});
  }
  if (view.moves_bits()) {
    if (layout.axes.empty()) {
      refuse(function, "A packed or quantized view needs an array with an axis.");
    }
    Axis& last = layout.axes.back();
    i64 width = view.group_width;
    layout.granule = view.group_size;
    if (view.kind == View::kPacked) {
      width = view.bits / std::gcd(view.bits, 8);
      layout.granule = 8 / std::gcd(view.bits, 8);
      layout.side.type = kUint8;
      layout.side.dense_from = last.dim;
      last.extent *= size_of(array.type);
      last.dim = -1;
    }
    layout.width = Axis{.step = 1, .extent = width, .stride = 1, .dim = last.dim};
    last.extent = last.extent / width * layout.granule;
    last.stride = width;
  }
  return layout;
}

void give_extents(const char* function, Layout& layout, const View& view,
                  const Shaped& array, int skip, Dims needed) {
  const std::vector<i64>& strides = *view.strides;
  i64 available = capacity(view, array, skip);
  std::vector<int> open;
  for (int i = 0; i < needed.size(); ++i) {
    if (needed[i] < 0) {
      open.push_back(i);
      needed[i] = available > 0;
    }
  }
  check_inside(function, needed, to_dims(strides), view.offset, available);

  // Inner axes grow first, and stop at the next stride so that rows do not spill.
  std::ranges::sort(open, {}, [&](int i) { return magnitude(strides[i]); });
  for (int i : open) {
    i64 stride = magnitude(strides[i]);
    i64 room = strides[i] < 0 ? view.offset : available - 1 - view.offset;
    i64 limit = kMaxInt32;
    for (int j = 0; j < needed.size() && stride > 0; ++j) {
      if (j != i && (strides[j] < 0) == (strides[i] < 0) && needed[j] > 1) {
        room -= (needed[j] - 1) * magnitude(strides[j]);
      }
      if (magnitude(strides[j]) > stride) {
        limit = std::min(limit, magnitude(strides[j]) / stride);
      }
    }
    if (stride > 0) {
      needed[i] = room < 0 ? 0 : std::min(limit, room / stride + 1);
    }
  }
  lay_out_strided(function, layout, view, needed, available);
  // An axis that stays on one element never runs out of room.
  for (int i : open) {
    if (strides[i] == 0 && available > 0) {
      layout.axes[i].extent = kMaxReach;
      layout.side.aliased = true;
    }
  }
}

}  // namespace tcopy
