#include "plan/copy.h"

namespace tcopy {

Axis axis_of(const std::vector<Fragment>& digits) {
  Axis axis;
  for (auto it = digits.rbegin(); it != digits.rend(); ++it) {
    axis.extent = capped_product(axis.extent, it->extent);
    if (it->extent <= 1) {
      continue;
    }
    if (!axis.fragments.empty() &&
        axis.fragments.back().extent * axis.fragments.back().stride == it->stride) {
      axis.fragments.back().extent *= it->extent;
    } else {
      axis.fragments.push_back(*it);
    }
  }
  if (!axis.fragments.empty()) {
    axis.stride = axis.fragments.back().stride;
    axis.fragments.pop_back();
  }
  return axis;
}

void redirect(Axis& axis, const Axis& place, Anchor anchor) {
  axis.fragments.clear();
  axis.stride = place.stride;
  axis.strides = {};
  axis.dim = place.dim;
  axis.anchor = anchor;
  axis.places = place.extent;
}

i64 Pair::bound() const {
  const i64 asked = size.varies() ? kMaxInt : std::max<i64>(size.number, 0);
  i64 most = asked;
  for (const Axis* axis : {&src, &dst}) {
    if (axis->boundary >= kWrap) {
      const bool is_capped = axis->boundary == kLastLap || axis->extent == 0;
      most = std::min<i64>(most, is_capped ? axis->extent : i64(kLongestFold));
      continue;
    }
    const i64 entry = axis->step > 0 ? 0 : axis->extent - 1;
    const i64 origin =
        axis->origin.varies() || axis->steps.varies() ? entry : axis->origin.number;
    most = std::min(most,
                    inside({{origin, false}, axis->step, axis->extent}, asked).count);
  }
  return std::min(granule == 1 ? most : most / granule, room);
}

bool Pair::repeats() const {
  if (dst.present() && (!dst.folds() || dst.boundary == kLastLap)) {
    return false;
  }
  const bool laps = dst.boundary == kWrap && dst.extent > 0 && !dst.steps.varies() &&
                    !dst.extents.varies() && granule == 1;
  return bound() > (laps ? lap_length({{}, dst.step, dst.extent, kWrap}) : 1);
}

void bind(Copy& copy, Axis Pair::* side, const Dims& strides) {
  for (Pair& pair : copy.pairs) {
    if (Axis& axis = pair.*side; axis.dim >= 0) {
      axis.stride *= strides[axis.dim];
      axis.dim = -1;
    }
  }
}

Copy swapped(Copy copy) {
  for (Pair& pair : copy.pairs) {
    std::swap(pair.src, pair.dst);
  }
  std::swap(copy.src, copy.dst);
  return copy;
}

Copy whole_copy(const Dims& shape, const Dims& src_strides, const Dims& dst_strides,
                Type type) {
  Copy copy;
  copy.src.type = copy.dst.type = type;
  for (int i = 0; i < shape.size(); ++i) {
    copy.pairs.push_back(
        {.size = {shape[i]},
         .src = {.step = 1, .extent = shape[i], .stride = src_strides[i]},
         .dst = {.step = 1, .extent = shape[i], .stride = dst_strides[i]}});
  }
  return copy;
}

i64 region_bound(const Copy& copy) {
  i64 count = 1;
  for (const Pair& pair : copy.pairs) {
    if (!copy.reshape || pair.dst.present()) {
      count = capped_product(count, pair.bound());
    }
  }
  return count;
}

bool varies(const Copy& copy) {
  return copy.regions != 1 || std::ranges::any_of(copy.pairs, &Pair::varies);
}

bool is_ragged(const Copy& copy) {
  return std::ranges::any_of(copy.pairs, &Value::varies, &Pair::size);
}

bool bends(const Copy& copy) {
  return std::ranges::any_of(copy.pairs, &Pair::bends);
}

bool clips(const Copy& copy) {
  return std::ranges::any_of(copy.pairs, [](auto& pair) { return pair.has(kClip); });
}

void unfold(Copy& copy) {
  for (Pair& pair : copy.pairs) {
    for (Axis* axis : {&pair.src, &pair.dst}) {
      if (axis->boundary >= kWrap && !axis->origin.varies() && !axis->is_uneven() &&
          !pair.size.varies() && pair.size.number >= 0 &&
          fits({{axis->origin.number, false}, axis->step, axis->extent},
               pair.size.number)) {
        axis->boundary = kRaise;
      }
    }
  }
}

bool is_injective(const Copy& copy) {
  return !copy.dst.aliased && std::ranges::none_of(copy.pairs, [&](const Pair& pair) {
    return (!copy.reshape || pair.dst.present()) && pair.repeats();
  });
}

bool is_stacked(const Copy& copy, Axis Pair::* side) {
  i64 slots = 1;
  for (const Pair& pair : copy.pairs) {
    if ((pair.*side).origin.kind == Value::kCounter) {
      slots *= (pair.*side).origin.column;
    }
  }
  return slots >= copy.regions;
}

bool writes_once(const Copy& copy) {
  return is_stacked(copy, &Pair::dst) && is_injective(copy);
}

Grid grid_over(const Copy& copy, Axis Pair::* side,
               const Inline<int, kMaxPairs>& pairs) {
  Grid grid{pairs, to_dims(std::vector<i64>(copy.pairs.size()))};
  for (int i = pairs.size() - 1; i >= 0; --i) {
    const Pair& pair = copy.pairs[pairs[i]];
    const Axis& axis = pair.*side;
    grid.strides[pairs[i]] = grid.cells;
    grid.cells = capped_product(grid.cells, axis.anchor == kAnchorArray
                                                ? axis.extent / pair.granule
                                                : axis.places);
  }
  return grid;
}

Grid grid_of(const Copy& copy, Axis Pair::* side, bool all) {
  Inline<int, kMaxPairs> pairs;
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    if (const Axis& axis = copy.pairs[p].*side;
        axis.present() && axis.label != kItemAxis && (all || copy.pairs[p].varies())) {
      pairs.push_back(p);
    }
  }
  return grid_over(copy, side, pairs);
}

}  // namespace tcopy
