// An index gives each axis of the array an origin, a size and a step, and lists the
// axes of its result. Those are paired with the axes of the other side, which is the
// value that is written, or the new array that is read.

#include "plan/message.h"
#include "plan/resolve.h"
#include "plan/sides.h"

namespace tcopy {
namespace {

// As Python's slice.indices().
void settle(AxisRequest& axis, i64 extent) {
  const i64 step = axis.step.number;
  auto from_start = [&](i64 index) { return index < 0 ? index + extent : index; };
  if (axis.kind == AxisRequest::kInteger) {
    // One that is outside is reported as it was given.
    const i64 index = axis.origin->number;
    axis.origin = {index < -extent && axis.boundary == kRaise ? index
                                                              : from_start(index)};
  } else if (axis.kind == AxisRequest::kSlice) {
    auto clamped = [&](Value end) {
      return std::clamp<i64>(from_start(end.number), -(step < 0), extent - (step < 0));
    };
    const i64 start = clamped(*axis.origin), stop = clamped(*axis.size);
    const i64 distance = std::max<i64>(step < 0 ? start - stop : stop - start, 0);
    axis.size = {std::abs(step) == 1 ? distance : ceil_div(distance, std::abs(step))};
    axis.origin = {distance > 0 ? start : 0};
  }
  axis.kind = AxisRequest::kRegion;
}

Dims broadcast_tables(const Request& request, const Shapes& shapes) {
  Dims reversed;
  for (const Shaped& table : shapes.tables) {
    for (int d = table.shape.size() - 1, i = 0; d >= request.levels; --d, ++i) {
      if (i == reversed.size()) {
        reversed.push_back(1);
      }
      if (table.shape[d] != 1 && reversed[i] != 1 && table.shape[d] != reversed[i]) {
        std::string all;
        for (const Shaped& each : shapes.tables) {
          all += text(" ", to_dims(std::span(each.shape).subspan(request.levels)));
        }
        refuse<std::out_of_range>(
            request.function,
            "The arrays of the index do not broadcast together: they have shapes", all,
            ".");
      }
      reversed[i] = table.shape[d] == 1 ? reversed[i] : table.shape[d];
    }
  }
  std::ranges::reverse(reversed);
  return reversed;
}

struct ResultAxis {
  i64 length;     // or -1, where the value's own is taken
  int axis = -1;  // of the array
  int batch = -1;
};

Dims shape_of(const std::vector<ResultAxis>& axes) {
  Dims shape;
  for (const ResultAxis& axis : axes) {
    shape.push_back(axis.length);
  }
  return shape;
}

// The new array that holds a result of this logical shape.
Shaped storage_of(const View& view, Dims levels, Dims shape, const Layout& read,
                  Type type) {
  if (view.moves_bits()) {
    shape.back() =
        capped_product(ceil_div(shape.back(), read.granule), read.width->extent);
    shape.back() =
        ceil_div(shape.back(), view.kind == View::kPacked ? size_of(type) : 1);
  }
  for (i64 size : shape) {
    levels.push_back(size);
  }
  return {levels, type};
}

// Pairs with the array as their source, which a write swaps afterwards.
class Pairing {
 public:
  Pairing(const Request& request, const Shapes& shapes)
      : request_(request),
        shapes_(shapes),
        role_(request.read ? kSrc : kDst),
        given_(request.read ? request.src : request.dst),
        array_(open_side(request, shapes, role_, "x")) {}

  Resolved run() {
    resolved_.levels = find_levels(request_, shapes_);
    const Dims batch = broadcast_tables(request_, shapes_);
    add_batch(copy_, request_, resolved_.levels, batch);
    const int first = copy_.pairs.size(), rank = array_.axes.size();
    for (int i = 0; i < rank; ++i) {
      Axis& axis = array_.axes[i];
      follow(request_, role_, array_.side, i, axis);
      copy_.pairs.push_back({.size = given_.axes[i].size.value_or(Value{axis.extent}),
                             .src = axis,
                             .granule = i == rank - 1 ? array_.granule : 1});
    }
    const std::vector<ResultAxis> result = result_axes(batch, first);
    Layout other = open_other(result);
    const int surplus = std::ssize(other.axes) - std::ssize(result);
    for (int j = std::min(surplus, 0); j < std::ssize(other.axes); ++j) {
      const ResultAxis own = j < surplus ? ResultAxis{1} : result[j - surplus];
      if (!join(own, first, j < 0 ? Axis() : other.axes[j], j, other.side)) {
        refuse_shapes(other, result);
      }
    }
    copy_.src = array_.side;
    copy_.dst = other.side;
    if (!request_.read) {
      refuse_aliased_dst(request_, array_.side);
      copy_ = swapped(std::move(copy_));
    }
    request_.read ? add_width_and_guard(copy_, request_, array_, other)
                  : add_width_and_guard(copy_, request_, other, array_);
    return std::move(resolved_);
  }

 private:
  std::vector<ResultAxis> result_axes(const Dims& batch, int first) const {
    std::vector<ResultAxis> result;
    for (int i : request_.result_axes) {
      for (int d = 0; i == kArrayAxes && d < batch.size(); ++d) {
        result.push_back({.length = batch[d], .batch = copy_.listed + d});
      }
      if (i == kNewAxis) {
        result.push_back({1});
      } else if (i >= 0) {
        const Value size = copy_.pairs[first + i].size;
        const i64 pad_to = given_.axes[i].pad_to;
        result.push_back(
            {pad_to >= 0 || size.varies() ? pad_to : std::max<i64>(size.number, 0), i});
      }
    }
    if (std::ssize(result) + request_.levels > kMaxRank) {
      refuse(request_.function, "The index gives more than ", kMaxRank, " axes.");
    }
    if (given_.view.moves_bits() &&
        (result.empty() || result.back().axis + 1 != std::ssize(array_.axes))) {
      refuse(
          request_.function,
          "The last axis of a packed or quantized x takes a slice or a span, with no "
          "None after it.");
    }
    return result;
  }

  Layout open_other(const std::vector<ResultAxis>& result) {
    if (!request_.read) {
      return open_side(request_, shapes_, kSrc, "value");
    }
    const View view = given_.view.moves_bits() ? given_.view : View();
    const Shaped stage = storage_of(view, resolved_.levels, shape_of(result), array_,
                                    shapes_.arrays[kStage].type);
    resolved_.result = stage.shape;
    check_result(request_.function, stage.shape);
    Layout layout = lay_out(request_.function, view, stage, request_.levels);
    layout.side.name = "result (pad_to)";
    for (size_t j = 0; j < result.size(); ++j) {
      layout.axes[j].extent = result[j].length;  // packed storage may hold more
    }
    return layout;
  }

  // Pairs axis j of the other side, unless it cannot broadcast.
  bool join(const ResultAxis& own, int first, Axis axis, int j, Side& side) {
    const bool is_own = j >= 0 && (axis.extent == own.length || own.length < 0);
    if (!is_own && axis.extent != 1) {
      return false;
    }
    axis.step = 1;
    axis.label = kAddedAxis;
    if (own.batch >= 0 && is_own) {
      axis.origin = copy_.counter(own.batch);
      copy_.pairs.emplace_back().dst = axis;
    } else if (own.axis >= 0) {
      Pair& pair = copy_.pairs[first + own.axis];
      const bool is_padded = given_.axes[own.axis].pad_to >= 0;
      if (!is_own && is_padded) {
        axis = {.step = 1, .extent = own.length};
        side.aliased = true;
      }
      if (is_padded || pair.size.varies()) {
        axis.label = std::max(j, 0);
        axis.boundary = pair.src.boundary == kClip ? kClip : kRaise;
      }
      pair.dst = is_own || is_padded ? axis : Axis();
    }
    return true;
  }

  [[noreturn]] void refuse_shapes(const Layout& value,
                                  const std::vector<ResultAxis>& result) const {
    Dims shape;
    for (const Axis& axis : value.axes) {
      shape.push_back(axis.extent);
    }
    const Dims wanted = shape_of(result);
    refuse(request_.function, "Cannot broadcast a value of shape ", shape,
           " to the shape ", wanted, " of the index",
           std::ranges::count(wanted, -1) ? ", where -1 is any length." : ".");
  }

  const Request& request_;
  const Shapes& shapes_;
  const Role role_;
  const SideRequest& given_;
  Layout array_;
  Resolved resolved_;
  Copy& copy_ = resolved_.copy;
};

}  // namespace

void settle_slices(Request& request, const Shapes& shapes) {
  SideRequest& side = request.read ? request.src : request.dst;
  const Shaped& array = shapes.arrays[request.read ? kSrc : kDst];
  const bool is_plain = side.view.kind == View::kPlain;
  const Layout layout =
      is_plain ? Layout() : lay_out(request.function, side.view, array, request.levels);
  for (int i = 0; i < std::ssize(side.axes); ++i) {
    settle(side.axes[i],
           is_plain ? array.shape[request.levels + i] : layout.axes[i].extent);
  }
}

Resolved resolve_index(const Request& request, const Shapes& shapes) {
  if (!request.src.view.has_extent() || !request.dst.view.has_extent()) {
    refuse(request.function,
           "A view with strides alone has no shape to index or to "
           "broadcast. Give it a shape.");
  }
  Request settled = request;
  settle_slices(settled, shapes);
  return Pairing(settled, shapes).run();
}

}  // namespace tcopy
