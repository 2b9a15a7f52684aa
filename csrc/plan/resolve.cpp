// From a Request to a Copy, in four steps: count the regions, settle each side's
// origins and sizes, shape the batch, and pair the two sides' axes.

#include "plan/resolve.h"

#include <ranges>
#include <utility>

#include "plan/message.h"
#include "plan/sides.h"

namespace tcopy {
namespace {

// One side while it is being settled. `axes` leaves out a stack's first axis.
struct Region {
  Role role;
  const char* name;
  const SideRequest& request;
  const Shaped& array;
  Layout layout{};
  std::span<Axis> axes{};
  Inline<Value, kMaxRank> sizes{};

  int rank() const { return axes.size(); }
  const AxisRequest& given(int i) const { return request.given(i); }
};

class Resolver {
 public:
  Resolver(const Request& request, const Shapes& shapes)
      : request_(request),
        function_(request.function),
        shapes_(shapes),
        tables_(shapes.tables),
        dst_{kDst, "dst", request.dst, shapes.arrays[kDst]},
        src_{kSrc, "src", request.src, shapes.arrays[kSrc]} {}

  Resolved run() {
    const Dims levels = find_levels(request_, shapes_);
    open(src_, request_.stack);
    if (!request_.read) {
      open(dst_, false);
    }
    count_regions();
    settle_sizes();
    refuse_shifted_stack();
    close(src_);
    if (!request_.read) {
      close(dst_);
      refuse_aliased_dst(request_, dst_.layout.side);
    }
    copy_.src = src_.layout.side;
    copy_.dst = dst_.layout.side;
    copy_.pairs.reserve(std::max(src_.rank(), dst_.rank()) + 1);
    add_batch(copy_, request_, levels, to_dims(std::span(&count_, request_.batch)));
    add_stack();
    pair_axes();
    add_width_and_guard(copy_, request_, src_.layout, dst_.layout);
    return {std::move(copy_), levels, std::move(items_)};
  }

 private:
  const char* prefix_of(const Region& region) const {
    return request_.read ? "" : region.role == kSrc ? "src_" : "dst_";
  }

  void open(Region& region, bool stack) {
    region.layout = stack && request_.list
                        ? lay_out_items(function_, shapes_, request_.levels, items_)
                        : open_side(request_, shapes_, region.role, region.name);
    region.layout.side.name = region.name;
    region.axes = std::span(region.layout.axes).subspan(stack);
    for (int i = 0; i < region.rank(); ++i) {
      const AxisRequest& given = region.given(i);
      if (given.step.varies() && !given.origin) {
        refuse(function_, region.name, " axis ", i,
               " needs an origin, because its step is an array. Pass ",
               prefix_of(region), "origin={", i, ": origin}.");
      }
      if (!region.request.view.has_extent() && given.step.number < 0 && !given.origin) {
        refuse(function_, region.name, " axis ", i,
               " has a negative step and no extent, so it needs an origin.");
      }
    }
    set_origins(region);
  }

  void set_origins(Region& region) {
    for (int i = 0; i < region.rank(); ++i) {
      Axis& axis = region.axes[i];
      follow(request_, region.role, region.layout.side, i, axis);
      if (axis.extents.varies() && axis.step < 0 && !region.given(i).origin) {
        axis.origin = items_.add([&](i64 item) {
          return std::max<i64>(items_.at(axis.extents, item) - 1, 0);
        });
      }
    }
  }

  void count_regions() {
    i64 n = -1;
    for (size_t t = 0; t < tables_.size(); ++t) {
      const Dims& shape = tables_[t].shape;
      auto [per_region, columns] = request_.tables[t];
      if (columns >= 0 && shape.back() != columns) {
        refuse(function_, "An array of origins or sizes has shape ", shape,
               ", but its last axis must have size ", columns, ".");
      }
      if (per_region) {
        i64 length = shape[request_.levels];
        if (n >= 0 && length != n) {
          refuse(function_, "Per-region entries have unequal lengths ", n, " and ",
                 length, ". Give each n values, or a scalar for all regions.");
        }
        n = length;
      }
    }
    if (request_.stack && request_.src.view.has_extent()) {
      i64 items = src_.layout.axes[0].extent;
      if (n >= 0 && items != n && items != 1) {
        refuse(function_, "src is a ", request_.list ? "list" : "stack", " of ", items,
               " items, but there are ", n, " regions.",
               request_.list ? ""
                             : " Pass src[None] to share one item, or give src_origin "
                               "per-region entries to cut the regions from one array.");
      }
      n = n < 0 ? items : n;
    }
    count_ = n < 0 ? 1 : n;
  }

  // The source axis whose size destination axis j takes by default, or -1.
  Inline<int, kMaxRank> align() const {
    int missing = dst_.rank() - src_.rank();
    bool by_name = missing > 0 && std::ranges::count_if(request_.dst.axes,
                                                        &AxisRequest::named) == missing;
    Inline<int, kMaxRank> source_of;
    int next = std::max(-missing, 0);
    for (int j = 0; j < dst_.rank(); ++j) {
      bool absent = by_name ? dst_.given(j).named : j < missing;
      source_of.push_back(absent ? -1 : next++);
    }
    return source_of;
  }

  // The positions from an origin to the end of an axis, in the step's direction.
  static i64 rest(i64 origin, i64 step, i64 extent) {
    if (step > 0 ? origin >= extent : origin < 0 || extent == 0) {
      return 0;
    }
    u64 distance = step > 0 ? u64(extent - 1) - u64(origin) : u64(origin);
    u64 pace = step > 0 ? u64(step) : 0 - u64(step);
    return std::min<u64>((pace == 1 ? distance : distance / pace) + 1, kMaxInt);
  }

  Value rest(const Region& region, int i) {
    const Axis& axis = region.axes[i];
    const bool is_moving = region.given(i).origin && axis.origin.varies();
    if (is_moving || axis.steps.varies() || !region.request.view.has_extent()) {
      refuse(function_, region.name, " axis ", i, " needs an explicit size, because ",
             is_moving             ? "its origin is an array or varies by region"
             : axis.steps.varies() ? "its step is an array"
                                   : "the view has no extent",
             ". Pass ", prefix_of(region), "shape={", i, ": size}.");
    }
    if (!axis.extents.varies()) {
      return {rest(axis.origin.number, axis.step, axis.extent)};
    }
    if (axis.origin.is(0) && axis.step == 1) {
      return axis.extents;
    }
    return items_.add([&](i64 item) {
      return rest(items_.at(axis.origin, item), axis.step,
                  items_.at(axis.extents, item));
    });
  }

  void settle_sizes() {
    source_of_ = align();
    auto floored = [&](Value size, const Axis& axis) {
      return axis.boundary == kClip && !size.varies() && size.number < 0 ? Value{0}
                                                                         : size;
    };
    for (int i = 0; i < src_.rank(); ++i) {
      int j = std::ranges::find(source_of_, i) - source_of_.begin();
      std::optional<Value> size = src_.given(i).size;
      if (!size && j < dst_.rank()) {
        std::optional<Value> other = dst_.given(j).size;
        if (!request_.src.view.has_extent()) {
          size = other ? *other : rest(dst_, j);
        } else if (other && (other->varies() || src_.axes[i].steps.varies())) {
          size = other;
        }
      }
      src_.sizes.push_back(floored(size ? *size : rest(src_, i), src_.axes[i]));
      if (request_.read && src_.sizes[i].varies()) {
        refuse(function_, "The items of src differ on axis ", i,
               ", so the result needs a size there. Pass shape={", i,
               ": size}, with bounds=\"clip\" to pad the shorter ones.");
      }
    }
    for (int j = 0; j < dst_.rank(); ++j) {
      std::optional<Value> size = dst_.given(j).size;
      if (!size) {
        dst_shape_is_partial_ = true;
        size = request_.fill && !request_.stack ? rest(dst_, j)
               : source_of_[j] < 0              ? Value{1}
                                                : src_.sizes[source_of_[j]];
      }
      dst_.sizes.push_back(floored(*size, dst_.axes[j]));
    }
    for (int i = 0; dst_shape_is_partial_ && i < src_.rank() - dst_.rank(); ++i) {
      if (!src_.sizes[i].is(1)) {
        refuse(function_, "The src region ", shape_text(src_),
               " has more axes than dst, which has ", dst_.rank(),
               ". Give a whole dst_shape to reshape it.");
      }
    }
  }

  // A stack with dst's rank, and dst's shape on every axis without an origin, reads as
  // one region for each row of dst. But no origin says so, and its items would go to
  // other axes. Where they would not even fill those, that cannot have been meant.
  void refuse_shifted_stack() const {
    if (!request_.stack || request_.list || src_.rank() + 1 != dst_.rank() ||
        source_of_[0] < 0 ||
        std::ranges::any_of(
            request_.dst.axes,
            [](const AxisRequest& axis) {
              return axis.size || (axis.origin && !axis.named);
            })) {
      return;
    }
    const int named = std::ranges::find(source_of_, -1) - source_of_.begin();
    bool fills = true;
    for (int j = 0; j < dst_.rank(); ++j) {
      const i64 extent = dst_.axes[j].extent;
      if (j != named && src_.layout.axes[j].extent != extent) {
        return;
      }
      fills &= j >= named || dst_.sizes[j].is(extent);
    }
    const Value origin = dst_.axes[named].origin;
    if (!fills && origin.varies() && request_.tables[origin.number].per_region) {
      refuse(function_, "Each item of the stack src would be written to a region ",
             shape_text(dst_),
             " that starts in row 0 of dst. To write src[i] to dst[i], pass "
             "dst_origin={0: range(",
             count_, "), ", named,
             ": offsets}. To write these regions, add dst_shape={", named, ": 1}.");
    }
  }

  // Gives a view without an extent just the extent that its region needs.
  void close(Region& region) {
    if (region.request.view.has_extent()) {
      return;
    }
    bool stack = region.axes.size() < region.layout.axes.size();
    Dims needed;
    if (stack) {
      needed.push_back(count_);
    }
    for (int i = 0; i < region.rank(); ++i) {
      const Axis& axis = region.axes[i];
      Value size = region.sizes[i];
      i64 extent = -1;
      if (!axis.varies() && !size.varies()) {
        i64 reach = capped_product(std::max<i64>(size.number, 1) - 1,
                                   std::max<i64>(axis.step, 0));
        extent = capped_sum(capped_sum(reach, axis.origin.number), size.number > 0);
        extent = std::max<i64>(extent, 0);
      }
      needed.push_back(extent);
    }
    give_extents(function_, region.layout, region.request.view, region.array,
                 request_.levels, needed);
    region.axes = std::span(region.layout.axes).subspan(stack);
    set_origins(region);
  }

  void add_stack() {
    if (request_.stack) {
      Axis axis = src_.layout.axes[0];
      axis.origin = copy_.counter(copy_.listed, axis.extent == 1);
      axis.step = 1;
      axis.label = kAddedAxis;
      copy_.pairs.push_back({.src = axis});
    }
  }

  // Adds the pair of source axis i and destination axis j; -1 is absent.
  void add_pair(int i, int j) {
    Pair& pair = copy_.pairs.emplace_back();
    if (i >= 0) {
      pair.size = src_.sizes[i];
      pair.src = std::move(src_.axes[i]);
      pair.granule = i == src_.rank() - 1 ? src_.layout.granule : 1;
    }
    if (j >= 0) {
      pair.size = dst_.sizes[j];
      pair.dst = std::move(dst_.axes[j]);
      pair.granule =
          std::max(pair.granule, j == dst_.rank() - 1 ? dst_.layout.granule : 1);
    }
  }

  void add_unpaired() {
    for (int i = 0; i < src_.rank(); ++i) {
      add_pair(i, -1);
    }
    for (int j = 0; j < dst_.rank(); ++j) {
      add_pair(-1, j);
    }
  }

  static Inline<Value, kMaxRank> squeezed(const Region& region) {
    Inline<Value, kMaxRank> sizes;
    for (Value size : region.sizes) {
      if (!size.is(1)) {
        sizes.push_back(size);
      }
    }
    return sizes;
  }

  static i64 element_count(const Region& region) {
    auto count = [](Value size) { return std::max<i64>(size.number, 0); };
    return capped_product(region.sizes | std::views::transform(count));
  }

  std::string shape_text(const Region& region) const {
    std::string result = "(";
    for (int i = 0; i < region.rank(); ++i) {
      Value size = region.sizes[i];
      result += text(i ? ", " : "", size.varies() ? request_.list ? "varying" : "array"
                                                  : text(size.number));
    }
    return result + (region.rank() == 1 ? ",)" : ")");
  }

  void pair_axes() {
    if (request_.read || request_.fill) {
      return add_unpaired();
    }
    if (squeezed(src_) == squeezed(dst_)) {
      return pair_in_order();
    }
    if (std::ranges::any_of(src_.sizes, &Value::varies) ||
        std::ranges::any_of(dst_.sizes, &Value::varies)) {
      if (request_.list && pair_by_broadcast()) {
        return;
      }
      refuse(function_, "The src region ", shape_text(src_), " and the dst region ",
             shape_text(dst_),
             request_.list ? " differ, but sizes that vary by item allow no reshape, "
                             "and must be the same on both sides."
                           : " differ, but array sizes allow no reshape or broadcast. "
                             "Give such a size on one side: it holds for both.");
    }
    i64 count = element_count(src_);
    bool same_count = count == element_count(dst_);
    if ((!same_count || count == 0) && pair_by_broadcast()) {
      return;
    }
    if (!same_count) {
      refuse(function_, "Cannot reshape or broadcast the src region ", shape_text(src_),
             " to the dst region ", shape_text(dst_), ".");
    }
    for (int j = 0; j < dst_.rank(); ++j) {
      Pair pair;
      pair.size = dst_.sizes[j], pair.dst = dst_.axes[j];
      if (std::exchange(pair.dst.boundary, kWrap) == kLastLap && pair.repeats()) {
        refuse(function_, "The reshape from ", shape_text(src_), " to ",
               shape_text(dst_), " could lap itself on dst axis ", j,
               ". Reshape src before the copy.");
      }
    }
    copy_.reshape = true;
    add_unpaired();
  }

  void pair_in_order() {
    for (int i = 0, j = 0; i < src_.rank() || j < dst_.rank();) {
      if (i < src_.rank() && j < dst_.rank() && src_.sizes[i] == dst_.sizes[j]) {
        add_pair(i++, j++);
      } else if (i < src_.rank() && src_.sizes[i].is(1)) {
        add_pair(i++, -1);
      } else {
        add_pair(-1, j++);
      }
    }
  }

  // A whole dst_shape aligns at the last axis; a partial one as its defaults did.
  bool pair_by_broadcast() {
    int surplus = src_.rank() - dst_.rank();
    for (int j = 0; j < dst_.rank(); ++j) {
      int& i = source_of_[j];
      i = dst_shape_is_partial_ ? i : std::max(j + surplus, -1);
      if (i >= 0 && !src_.sizes[i].is(1) && src_.sizes[i] != dst_.sizes[j]) {
        return false;
      }
    }
    if (!std::all_of(src_.sizes.begin(), src_.sizes.begin() + std::max(surplus, 0),
                     [](Value size) { return size.is(1); })) {
      return false;
    }
    for (int i = 0; i < surplus; ++i) {
      add_pair(i, -1);
    }
    for (int j = 0; j < dst_.rank(); ++j) {
      int i = source_of_[j];
      if (i >= 0 && src_.sizes[i] != dst_.sizes[j]) {
        add_pair(std::exchange(i, -1), -1);
      }
      add_pair(i, j);
    }
    return true;
  }

  const Request& request_;
  const char* function_;
  const Shapes& shapes_;
  std::span<const Shaped> tables_;
  Region dst_;
  Region src_;
  ItemTable items_;
  Inline<int, kMaxRank> source_of_;
  bool dst_shape_is_partial_ = false;
  i64 count_ = 1;  // of the caller's regions
  Copy copy_;
};

}  // namespace

Resolved resolve_regions(const Request& request, const Shapes& shapes) {
  return Resolver(request, shapes).run();
}

}  // namespace tcopy
