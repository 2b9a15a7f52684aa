// A Copy says which elements go where, for every region of one operation.
//
// It is a list of pairs. A pair walks `size` positions along one source axis and one
// destination axis at once. Either may be absent: a broadcast has no source axis, and
// a size-1 axis may have no partner. In a reshape the axes stand alone, and elements
// are matched by their row-major rank instead.
#pragma once

#include <vector>

#include "plan/basics.h"

namespace tcopy {

// An origin or a size, as a function of the region's number.
struct Value {
  enum Kind : char { kConstant, kTable, kCounter };

  // The constant; the table's index; or the regions that pass between increments of
  // a counter, which is a region's coordinate on an axis of the batch.
  i64 number = 0;
  i32 column = 0;  // of the table; or the count at which the counter starts again
  Kind kind = kConstant;

  bool varies() const { return kind != kConstant; }
  bool is(i64 constant) const { return kind == kConstant && number == constant; }
  bool operator==(const Value&) const = default;
};

// One digit of an index in mixed radix.
struct Fragment {
  i64 extent;
  i64 stride;
  bool operator==(const Fragment&) const = default;
};

// Labels of axes that the caller did not name.
inline constexpr int kAddedAxis = -1;  // a stack, a vmap level or a granule's width
inline constexpr int kGuardAxis = -2;  // fits where the two global scales are equal
inline constexpr int kItemAxis = -3;   // its origin is the address of an item of a list

struct Axis {
  Value origin{};
  i64 step = 0;
  i64 extent = 1;
  i64 stride = 0;                     // of the outermost digit, in elements
  std::vector<Fragment> fragments{};  // the other digits, innermost first
  int dim = -1;                       // bind() multiplies stride by this array stride
  int label = kAddedAxis;             // the axis number in messages
  Boundary boundary = kRaise;
  Anchor anchor = kAnchorArray;
  i64 places = 0;  // that the addresses run over, with another anchor
  // Where these are tables, each region has its own. `step` is then 1, `extent` the
  // greatest, and `stride` any one's.
  Value steps{};
  Value extents{};
  Value strides{};

  bool is_uneven() const {
    return steps.varies() || extents.varies() || strides.varies();
  }
  bool varies() const { return origin.varies() || boundary >= kWrap || is_uneven(); }
  // How the addresses fold. A stage keeps the positions as they come.
  Boundary fold() const { return anchor == kAnchorArray ? boundary : kRaise; }
  bool folds() const { return fold() >= kWrap; }
  // Whether regions may walk it in other ways than by `pace() * stride`.
  bool bends() const {
    return folds() || strides.varies() || (steps.varies() && anchor == kAnchorArray);
  }
  bool present() const { return step != 0 || anchor != kAnchorArray; }
  // How far the address index moves for each position of the region.
  i64 pace() const { return anchored_pace(anchor, step); }
  i64 offset_of(i64 index) const {
    i64 offset = 0;
    for (auto [radix, digit_stride] : fragments) {
      offset += index % radix * digit_stride;
      index /= radix;
    }
    return offset + index * stride;
  }
  // These take the indices of a placed region, and need its Placer's copy.
  i64 index_of(i64 index) const { return folded(fold(), extent, {index, false}); }
  Piece piece_of(i64 start, i64 count) const {
    return piece_at(fold(), extent, start, pace(), count);
  }
};

// Joins digits that are one in memory. `digits` is outermost first.
Axis axis_of(const std::vector<Fragment>& digits);

// Keeps the bounds of `axis` and takes the addresses of `place`.
void redirect(Axis& axis, const Axis& place, Anchor anchor);

struct Pair {
  Value size{1};
  Axis src{};
  Axis dst{};
  i64 granule = 1;  // origins and sizes are multiples of it; addresses count granules
  // The room that a stage has for what is kept. A region is cut to it, so it holds even
  // if a table is overwritten after the stage was measured.
  i64 room = kMaxInt;

  bool varies() const { return size.varies() || src.varies() || dst.varies(); }
  bool has(Boundary boundary) const {
    return src.boundary == boundary || dst.boundary == boundary;
  }
  // Whether a region may keep less than it asks for.
  bool may_cut() const { return has(kClip) || has(kLastLap); }
  // Whether a region's offsets on it may be other than its start's plus a fixed loop.
  bool bends() const {
    return src.strides.varies() || dst.strides.varies() ||
           ((src.bends() || dst.bends()) && bound() > 1);
  }
  // Whether two positions of a region may have one place on dst.
  bool repeats() const;
  // The most granules that any region can keep.
  i64 bound() const;
};

struct Side {
  const char* name = "";
  Type type = kUint8;
  i64 offset = 0;             // in elements, from the array's first
  int dense_from = kMaxRank;  // the array must be row-major from this axis on
  bool aliased = false;       // two coordinates may share an element
};

struct Copy {
  const char* function = "";
  std::vector<Pair> pairs;
  Side src;
  Side dst;
  // The regions' shape: vmap levels, and then the caller's axes. They are numbered in
  // row-major order. Counters and tables have a stride on each of these axes.
  std::vector<i64> batch;
  i64 regions = 1;
  int listed = -1;  // the first of the caller's axes, or -1
  bool reshape = false;

  // A region's coordinate on an axis of the batch, or 0 where it is `shared`.
  Value counter(int axis, bool shared = false) const {
    return {capped_product(std::span(batch).subspan(axis + 1)),
            shared ? 1 : i32(batch[axis]), Value::kCounter};
  }
};

// Replaces the array axis numbers of one side with that array's strides.
void bind(Copy& copy, Axis Pair::* side, const Dims& strides);

// The same elements, moved the other way.
Copy swapped(Copy copy);

// All of one array into another of the same shape.
Copy whole_copy(const Dims& shape, const Dims& src_strides, const Dims& dst_strides,
                Type type);

// The most elements that one region can hold.
i64 region_bound(const Copy& copy);

// Whether anything differs between regions or is unknown to the host.
bool varies(const Copy& copy);
bool is_ragged(const Copy& copy);
bool bends(const Copy& copy);
bool clips(const Copy& copy);

// Lets the folding axes that host values keep inside be plain ones.
void unfold(Copy& copy);

// Whether the elements of one region go to different places.
bool is_injective(const Copy& copy);

// Whether counters alone keep the regions apart on this side.
bool is_stacked(const Copy& copy, Axis Pair::* side);

// Whether each destination element is written at most once, whatever the tables hold.
bool writes_once(const Copy& copy);

// Regions differ only on the pairs that vary, so to see whether they overlap on a side,
// it is enough to look at a row-major grid of cells over those.
struct Grid {
  Inline<int, kMaxPairs> pairs{};  // outermost first
  Dims strides{};                  // for each pair of the copy; 0 for those left out
  i64 cells = 1;
};
Grid grid_over(const Copy& copy, Axis Pair::* side,
               const Inline<int, kMaxPairs>& pairs);
// Over the pairs that vary, or with `all` over every pair that the side has.
Grid grid_of(const Copy& copy, Axis Pair::* side, bool all = false);

}  // namespace tcopy
