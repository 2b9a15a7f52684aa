#include "plan/copy.h"

namespace tcopy {

i64 Pair::bound() const {
  i64 most = size.varies() ? kMaxInt : std::max<i64>(size.number, 0);
  for (const Axis* axis : {&src, &dst}) {
    if (axis->step != 0) {
      i64 entry = axis->step > 0 ? 0 : axis->extent - 1;
      most = inside({{entry, false}, axis->step, axis->extent}, most).count;
    }
  }
  return granule == 1 ? most : most / granule;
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

i64 asked_elements(const Copy& copy) {
  i64 count = 1;
  for (const Pair& pair : copy.pairs) {
    count *= pair.dst.present() ? pair.size.number / pair.granule : 1;
  }
  return count;
}

bool varies(const Copy& copy) {
  return copy.regions != 1 || std::ranges::any_of(copy.pairs, &Pair::varies);
}

bool is_ragged(const Copy& copy) {
  return std::ranges::any_of(copy.pairs, &Value::varies, &Pair::size);
}

namespace {

bool repeats(const Copy& copy, Axis Pair::* side) {
  return !copy.reshape && std::ranges::any_of(copy.pairs, [&](const Pair& pair) {
    return !(pair.*side).present() && pair.bound() > 1;
  });
}

}  // namespace

bool broadcasts(const Copy& copy) {
  return repeats(copy, &Pair::src);
}

bool is_stacked(const Copy& copy, Axis Pair::* side) {
  i64 slots = 1;
  for (const Pair& pair : copy.pairs) {
    if ((pair.*side).origin.kind == Value::kCounter) {
      slots *= (pair.*side).extent;
    }
  }
  return slots >= copy.regions;
}

bool writes_once(const Copy& copy) {
  return !copy.dst.aliased && is_stacked(copy, &Pair::dst) &&
         !repeats(copy, &Pair::dst);
}

}  // namespace tcopy
