// A Request is a call as the user spelled it, with its defaults still open. It is
// resolved against array shapes at the call, and again whenever a shapeless compile
// brings new ones.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "plan/view.h"

namespace tcopy {

struct AxisRequest {
  // Python's integers and slices count from the end. They have their start in `origin`,
  // and a slice its stop in `size`, until settle_slices() knows the extent.
  enum Kind : char { kRegion, kInteger, kSlice };

  std::optional<Value> origin{};
  std::optional<Value> size{};
  Value step{1};
  Boundary boundary = kRaise;
  bool named = false;  // a key of an origin dict
  Kind kind = kRegion;
  i64 pad_to = -1;  // of a span
  bool operator==(const AxisRequest&) const = default;
};

struct SideRequest {
  View view;
  std::vector<AxisRequest> axes;  // may be empty where all keep their defaults

  const AxisRequest& given(int i) const {
    static constexpr AxisRequest kDefaults;
    return axes.empty() ? kDefaults : axes[i];
  }
  bool operator==(const SideRequest&) const = default;
};

// An integer array of origins, sizes or steps, with shape [n]?[columns]?. In an index
// it has any shape.
struct TableRequest {
  bool per_region = false;
  int columns = -1;  // -1 where there is no such axis
  bool operator==(const TableRequest&) const = default;
};

// An axis of an index's result is one of the array's, or one of these.
inline constexpr i8 kNewAxis = -1;
inline constexpr i8 kArrayAxes = -2;  // all those of the index's arrays, broadcast

struct Request {
  const char* function = "";
  SideRequest dst;  // unused in a read
  SideRequest src;
  std::vector<TableRequest> tables;
  std::optional<Value> guard;  // nothing is copied unless it is 0
  int levels = 0;  // leading axes that vmap gave every array, of equal size or 1
  bool read = false;
  bool batch = false;
  bool stack = false;
  bool list = false;  // the stack is Shapes::items
  bool fill = false;
  bool accumulates = false;
  // The axes of dst, or in a read of src, are an index. The other side is its result.
  bool indexed = false;
  Inline<i8, kMaxPairs> result_axes{};
  bool operator==(const Request&) const = default;
};

// A request relates two arrays, dst and src. A stage (stage.h) is a third, and a read's
// fill may be a fourth.
enum Role { kDst, kSrc, kStage, kFill, kRoleCount };

// The arrays of a list, without their vmap levels.
struct Items {
  i64 count = 0;
  int rank = 0;
  std::vector<i64> extents{};

  std::span<const i64> shape(i64 item) const {
    return std::span(extents).subspan(item * rank, rank);
  }
  bool operator==(const Items&) const = default;
};

struct Shapes {
  // Only vmap levels where they are not used. A list has the shape of its gradient: one
  // axis, on which the items lie end to end.
  std::array<Shaped, kRoleCount> arrays{};
  std::vector<Shaped> tables{};
  Items items{};
  bool operator==(const Shapes&) const = default;
};

}  // namespace tcopy
