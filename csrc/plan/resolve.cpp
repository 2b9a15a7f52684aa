// From a Request to a Copy, in four steps: count the regions, settle each side's
// origins and sizes, shape the batch, and pair the two sides' axes.

#include "plan/resolve.h"

#include <ranges>
#include <utility>

#include "plan/message.h"

namespace tcopy {
namespace {

// One side while it is being settled. `axes` leaves out a stack's first axis.
struct Region {
  const char* name;
  const SideRequest& request;
  const Shaped& array;
  Layout layout{};
  std::span<Axis> axes{};
  Inline<Value, kMaxRank> sizes{};

  int rank() const { return axes.size(); }
  const AxisRequest& given(int i) const {
    static constexpr AxisRequest kDefaults;
    return request.axes.empty() ? kDefaults : request.axes[i];
  }
};

class Resolver {
 public:
  Resolver(const Request& request, const Shapes& shapes, Dims& levels)
      : request_(request),
        function_(request.function),
        stage_(shapes.arrays[kStage]),
        tables_(shapes.tables),
        dst_{"dst", request.dst, shapes.arrays[kDst]},
        src_{"src", request.src, shapes.arrays[kSrc]},
        levels_(levels) {}

  Copy run() {
    find_levels();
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
      if (dst_.layout.side.aliased) {
        refuse(function_, "Two coordinates of the dst view, with strides ",
               to_dims(*request_.dst.view.strides),
               ", share an element. A destination must not overlap itself.");
      }
    }
    copy_.function = function_;
    copy_.src = src_.layout.side;
    copy_.dst = dst_.layout.side;
    copy_.pairs.reserve(std::max(src_.rank(), dst_.rank()) + 1);
    add_batch();
    pair_axes();
    add_width_and_guard();
    return std::move(copy_);
  }

 private:
  void find_levels() {
    for (int level = 0; level < request_.levels; ++level) {
      i64 size = 1;
      auto meet = [&](const Shaped& array) {
        i64 own = array.shape.empty() ? 1 : array.shape[level];
        if (own != 1 && size != 1 && own != size) {
          refuse(function_, "Inputs have vmap sizes ", size, " and ", own, ".");
        }
        size = own == 1 ? size : own;
      };
      meet(src_.array);
      meet(dst_.array);
      meet(stage_);
      std::ranges::for_each(tables_, meet);
      levels_.push_back(size);
    }
  }

  void open(Region& region, bool stack) {
    const View& view = region.request.view;
    region.layout = lay_out(function_, view, region.array, request_.levels);
    region.layout.side.name = region.name;
    if (std::ssize(region.layout.axes) + request_.levels > kMaxRank) {
      refuse(function_, region.name, " has more than ", kMaxRank, " axes under vmap.");
    }
    region.axes = std::span(region.layout.axes).subspan(stack);
    if (view.moves_bits() &&
        (region.axes.empty() || region.given(region.rank() - 1).step != 1)) {
      refuse(function_, "The last axis of a packed or quantized ", region.name,
             " must be part of the region and have step 1.");
    }
    if (request_.levels > 0 && view.type &&
        capped_product(std::span(region.array.shape.begin() + request_.levels,
                                 region.array.shape.end())) *
                size_of(region.array.type) % size_of(*view.type) !=
            0) {
      refuse(function_, "Under vmap, each item of a reinterpreted ", region.name,
             " must hold a whole number of ", size_of(*view.type), "-byte elements.");
    }
    for (int i = 0; i < region.rank(); ++i) {
      if (!view.has_extent() && region.given(i).step < 0 && !region.given(i).origin) {
        refuse(function_, region.name, " axis ", i,
               " has a negative step and no extent, so it needs an origin.");
      }
    }
    set_origins(region);
  }

  static void set_origins(Region& region) {
    for (int i = 0; i < region.rank(); ++i) {
      Axis& axis = region.axes[i];
      axis.step = region.given(i).step;
      axis.label = i;
      i64 entry = axis.step > 0 ? 0 : std::max<i64>(axis.extent - 1, 0);
      axis.origin = region.given(i).origin.value_or(Value{entry});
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
        refuse(function_, "src is a stack of ", items, " items, but there are ", n,
               " regions. Pass src[None] to share one item, or give src_origin "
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

  // The positions from an axis's origin to its end, in the step's direction.
  Value rest(const Region& region, int i) const {
    const Axis& axis = region.axes[i];
    const char* prefix = request_.read ? "" : &region == &src_ ? "src_" : "dst_";
    if (axis.origin.varies() || !region.request.view.has_extent()) {
      refuse(function_, region.name, " axis ", i, " needs an explicit size, because ",
             axis.origin.varies() ? "its origin is an array or varies by region"
                                  : "the view has no extent",
             ". Pass ", prefix, "shape={", i, ": size}.");
    }
    i64 origin = axis.origin.number;
    bool forward = axis.step > 0;
    if (forward ? origin >= axis.extent : origin < 0 || axis.extent == 0) {
      return {0};
    }
    u64 distance = forward ? u64(axis.extent - 1) - u64(origin) : u64(origin);
    u64 pace = forward ? u64(axis.step) : 0 - u64(axis.step);
    return {i64(std::min<u64>((pace == 1 ? distance : distance / pace) + 1, kMaxInt))};
  }

  void settle_sizes() {
    source_of_ = align();
    auto floored = [&](Value size) {
      return request_.clip && !size.varies() && size.number < 0 ? Value{0} : size;
    };
    for (int i = 0; i < src_.rank(); ++i) {
      int j = std::ranges::find(source_of_, i) - source_of_.begin();
      std::optional<Value> size = src_.given(i).size;
      if (!size && j < dst_.rank()) {
        std::optional<Value> other = dst_.given(j).size;
        if (!request_.src.view.has_extent()) {
          size = other ? *other : rest(dst_, j);
        } else if (other && other->varies()) {
          size = other;
        }
      }
      src_.sizes.push_back(floored(size ? *size : rest(src_, i)));
    }
    for (int j = 0; j < dst_.rank(); ++j) {
      std::optional<Value> size = dst_.given(j).size;
      if (!size) {
        dst_shape_is_partial_ = true;
        size = request_.fill       ? rest(dst_, j)
               : source_of_[j] < 0 ? Value{1}
                                   : src_.sizes[source_of_[j]];
      }
      dst_.sizes.push_back(floored(*size));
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
    if (!request_.stack || src_.rank() + 1 != dst_.rank() || source_of_[0] < 0 ||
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
      if (!axis.origin.varies() && !size.varies()) {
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

  // A vmap level is an axis of the batch, or for one host region an ordinary axis.
  void add_batch() {
    std::vector<i64>& batch = copy_.batch;
    std::vector<Axis*> wrapping;
    for (Region* region : {&src_, &dst_}) {
      for (int i = 0; i < region->rank(); ++i) {
        if (Axis& axis = region->axes[i]; region->given(i).wraps && axis.extent > 0) {
          const i64 size =
              region->sizes[i].varies() ? kMaxInt : region->sizes[i].number;
          const i64 reach =
              capped_product(std::max<i64>(size - 1, 0), std::abs(axis.step));
          batch.push_back(capped_sum(ceil_div(reach, axis.extent), 1));
          wrapping.push_back(&axis);
        }
      }
    }
    if (request_.batch) {
      batch.insert(batch.begin(), count_);
      copy_.listed = levels_.size();
    }
    const bool counted = !batch.empty() || !tables_.empty();
    batch.insert(batch.begin(), levels_.begin(),
                 counted ? levels_.end() : levels_.begin());
    if ((copy_.regions = capped_product(batch)) > kMaxInt32) {
      refuse(function_, "There are ", copy_.regions,
             " regions, but one operation takes ", kMaxInt32, " at most.");
    }
    for (size_t i = 0; i < wrapping.size(); ++i) {
      wrapping[i]->lap = copy_.counter(batch.size() - wrapping.size() + i);
    }
    for (int d = 0; d < levels_.size(); ++d) {
      const Axis axis{counted ? copy_.counter(d) : Value{}, 1, levels_[d], 1, {}, d};
      copy_.pairs.push_back(
          {{counted ? 1 : levels_[d]}, axis, request_.read ? Axis{} : axis});
    }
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

    pair.clip = request_.clip;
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

  static std::string shape_text(const Region& region) {
    std::string result = "(";
    for (int i = 0; i < region.rank(); ++i) {
      Value size = region.sizes[i];
      result += text(i ? ", " : "", size.varies() ? "array" : text(size.number));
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
      refuse(function_, "The src region ", shape_text(src_), " and the dst region ",
             shape_text(dst_),
             " differ, but array sizes allow no reshape or broadcast. "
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
    if (request_.clip) {
      refuse(function_, "bounds=\"clip\" cannot be used with the reshape from ",
             shape_text(src_), " to ", shape_text(dst_), ".");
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

  void add_width_and_guard() {
    if (const auto& width = src_.layout.width) {
      copy_.pairs.push_back({.size = {width->extent},
                             .src = *width,
                             .dst = dst_.layout.width.value_or(Axis{})});
    }
    if (request_.guard) {
      copy_.pairs.push_back(
          {.src = {.origin = *request_.guard, .step = 1, .label = kGuardAxis}});
    }
  }

  const Request& request_;
  const char* function_;
  const Shaped& stage_;
  std::span<const Shaped> tables_;
  Region dst_;
  Region src_;
  Dims& levels_;
  Inline<int, kMaxRank> source_of_;
  bool dst_shape_is_partial_ = false;
  i64 count_ = 1;  // of the caller's regions
  Copy copy_;
};

}  // namespace

Copy resolve(const Request& request, const Shapes& shapes, Dims& levels) {
  return Resolver(request, shapes, levels).run();
}

}  // namespace tcopy
