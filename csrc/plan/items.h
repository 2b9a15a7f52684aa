// A list is a stack whose extents, strides and addresses differ by item. They are the
// columns of one more table, which the planner fills.
#pragma once

#include <functional>

#include "plan/place.h"
#include "plan/request.h"

namespace tcopy {

struct ItemTable {
  i64 number = 0;  // among the tables: it follows the caller's
  i64 count = 0;
  std::vector<i64> values{};  // a column at a time

  // A column, or a constant where that serves all items.
  Value add(const std::function<i64(i64 item)>& value_of, bool must_vary = false);
  i64 at(Value value, i64 item) const {
    return value.varies() ? values[value.column * count + item] : value.number;
  }
  Table table(const Copy& copy) const;
};

// The layout of a stack that holds any of the items.
Layout lay_out_items(const char* function, const Shapes& shapes, int levels,
                     ItemTable& table);

// Where an item lies in its buffer, in elements. The strides have the vmap levels.
struct ItemPlace {
  i64 offset;
  Dims strides;
};

// As bind(), for the side that is a list. It adds a last pair, whose origins are the
// items' offsets and whose extent passes all their elements.
void bind_items(Copy& copy, Axis Pair::* side, const Items& items,
                const std::function<ItemPlace(i64 item)>& place_of, ItemTable& table);

// The same, for items that lie end to end in an array of these strides.
void bind_packed_items(Copy& copy, Axis Pair::* side, const Items& items,
                       const Dims& strides, ItemTable& table);

// Whether a copy to a list writes every element of every item, unless it has a fault.
bool covers_items(const Copy& copy);

}  // namespace tcopy
