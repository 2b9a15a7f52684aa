#include "plan/items.h"

#include <array>
#include <utility>

namespace tcopy {

Value ItemTable::add(const std::function<i64(i64)>& value_of, bool must_vary) {
  const i64 first = values.size();
  for (i64 item = 0; item < count; ++item) {
    values.push_back(value_of(item));
    must_vary |= values.back() != values[first];
  }
  if (must_vary && count > 0) {
    return {number, i32(first / count), Value::kTable};
  }
  const Value constant{count > 0 ? values[first] : 0};
  values.resize(first);
  return constant;
}

Table ItemTable::table(const Copy& copy) const {
  std::vector<Fragment> axes{
      {capped_product(std::span(copy.batch).first(copy.listed)), 0},
      {copy.batch.back(), count > 1}};
  return {values.empty() ? "" : reinterpret_cast<const char*>(values.data()), kInt64,
          axis_of(axes), count};
}

Layout lay_out_items(const char* function, const Shapes& shapes, int levels,
                     ItemTable& table) {
  const Items& items = shapes.items;
  table = {std::ssize(shapes.tables), items.count};
  Shaped stack = shapes.arrays[kSrc];
  stack.shape.back() = items.count;
  std::vector<Value> extents;
  for (int axis = 0; axis < items.rank; ++axis) {
    i64 most = 0;
    extents.push_back(table.add([&](i64 item) {
      most = std::max(most, items.shape(item)[axis]);
      return items.shape(item)[axis];
    }));
    stack.shape.push_back(most);
  }
  Layout layout = lay_out(function, {}, stack, levels);
  for (int axis = 0; axis < items.rank; ++axis) {
    layout.axes[1 + axis].extents = extents[axis].varies() ? extents[axis] : Value();
  }
  return layout;
}

void bind_items(Copy& copy, Axis Pair::* side, const Items& items,
                const std::function<ItemPlace(i64)>& place_of, ItemTable& table) {
  const int levels = copy.listed, rank = levels + items.rank;
  std::vector<i64> strides;
  strides.reserve(items.count * rank);
  i64 reach = 0;
  bool has_elements = false;
  const Value offsets = table.add(
      [&](i64 item) {
        const ItemPlace place = place_of(item);
        strides.insert(strides.end(), place.strides.begin(), place.strides.end());
        i64 last = place.offset;
        for (int d = 0; d < rank; ++d) {
          const i64 extent = d < levels ? copy.batch[d] : items.shape(item)[d - levels];
          last += std::max<i64>(extent - 1, 0) * std::max<i64>(place.strides[d], 0);
        }
        reach = std::max(reach, last + 1);
        has_elements |= !std::ranges::count(items.shape(item), 0);
        return place.offset;
      },
      true);
  for (Pair& pair : copy.pairs) {
    Axis& axis = pair.*side;
    const int dim = std::exchange(axis.dim, -1), own = dim - (dim > levels);
    if (dim == levels) {
      axis.stride = 0;
    } else if (dim >= 0) {
      // An item that never steps along the axis agrees with any stride.
      auto steps = [&](i64 item) {
        const auto shape = items.shape(item);
        return !std::ranges::count(shape, 0) &&
               (own < levels || shape[own - levels] > 1);
      };
      axis.stride = 0;
      for (i64 item = 0; item < items.count && axis.stride == 0; ++item) {
        axis.stride = steps(item) ? strides[item * rank + own] : 0;
      }
      const Value column = table.add([&](i64 item) {
        return steps(item) ? strides[item * rank + own] : axis.stride;
      });
      axis.strides = column.varies() ? column : Value();
    }
  }
  // A list with no elements has no buffer to bind.
  copy.pairs.emplace_back().size = {has_elements};
  copy.pairs.back().*side = {
      .origin = offsets, .step = 1, .extent = reach, .stride = 1, .label = kItemAxis};
}

void bind_packed_items(Copy& copy, Axis Pair::* side, const Items& items,
                       const Dims& strides, ItemTable& table) {
  i64 total = 0;
  auto place_of = [&](i64 item) {
    ItemPlace place{total, strides};
    place.strides.pop_back();
    for (i64 stride : row_major_strides(to_dims(items.shape(item)))) {
      place.strides.push_back(stride);
    }
    total += capped_product(items.shape(item));
    return place;
  };
  bind_items(copy, side, items, place_of, table);
}

bool covers_items(const Copy& copy) {
  return std::ranges::all_of(copy.pairs, [](const Pair& pair) {
    const Axis& axis = pair.dst;
    const Value extent = axis.extents.varies() ? axis.extents : Value{axis.extent};
    return !pair.may_cut() &&
           (axis.label < 0 || (axis.origin.is(0) && axis.step == 1 &&
                               !axis.steps.varies() && pair.size == extent));
  });
}

}  // namespace tcopy
