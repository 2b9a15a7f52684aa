// Views: the logical axes that a caller sees over an array's storage.
#pragma once

#include <optional>
#include <vector>

#include "plan/copy.h"

namespace tcopy {

struct View {
  enum Kind {
    kPlain,    // the array's own axes
    kStrided,  // shape, strides, offset, type and tiling over its row-major elements
    kPacked,   // the last axis as a stream of `bits`-wide elements
    kGrouped,  // `group_width` stored elements stand for `group_size` on the last axis
  };

  Kind kind = kPlain;
  std::optional<std::vector<i64>> shape{};
  std::optional<std::vector<i64>> strides{};
  i64 offset = 0;
  std::optional<Type> type{};  // set only where it differs from the array's
  std::vector<i64> tiling{};
  int bits = 0;
  i64 group_size = 0;
  i64 group_width = 0;

  bool has_extent() const { return shape || !strides; }
  bool moves_bits() const { return kind == kPacked || kind == kGrouped; }
  int rank(int array_rank) const;
  bool operator==(const View&) const = default;
};

// An array as far as a lazy graph knows it.
struct Shaped {
  Dims shape;
  Type type = kUint8;
  bool operator==(const Shaped&) const = default;
};

struct Layout {
  std::vector<Axis> axes;  // origins and steps are left for the region to set
  Side side;
  // Along the last axis, `granule` logical elements are the `width` axis of storage.
  i64 granule = 1;
  std::optional<Axis> width;
};

// Lays a view over the axes of `array` after its first `skip`. A view without an
// extent gets axes of the greatest extent until give_extents() is called.
Layout lay_out(const char* function, const View& view, const Shaped& array, int skip);

// Sets the extents of a view that has none and checks it against its array. Axes
// whose `needed` extent is negative get all the room that is left.
void give_extents(const char* function, Layout& layout, const View& view,
                  const Shaped& array, int skip, Dims needed);

// Whether two coordinates of these axes reach the same element.
bool shares_elements(std::vector<Fragment> axes);

}  // namespace tcopy
