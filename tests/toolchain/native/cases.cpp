#include "cases.h"

#include <numeric>

namespace tcopy::fuzz {
namespace {

class Drawer {
 public:
  explicit Drawer(std::mt19937_64& random) : random_(random) {}

  Case run() {
    Request& request = case_.request;
    request.function = "fuzz";
    request.batch = chance(60);
    request.read = chance(25);
    const bool reshapes = !request.read && chance(20),
               broadcasts = !request.read && !reshapes && chance(15);
    const bool ragged = !request.read && !reshapes && !broadcasts && chance(35);
    usual_mode_ = !reshapes && chance(40) ? kClip : kRaise;
    has_edges_ = chance(40);
    case_.shared = !request.read && !reshapes && !broadcasts && chance(20);
    case_.backward = !request.read && !case_.shared && chance(25);
    case_.combine = !request.read && chance(30) ? kAdd : kAssign;
    request.accumulates = case_.combine == kAdd;
    case_.fill = request.read && chance(30);
    reshapes_ = reshapes;
    case_.may_reuse = chance(70);
    budget_ = pick({20, 20, 200, 200, 200, 3000});
    // A self-copy shows its order only over several tiles.
    const bool is_long = case_.shared && !request.batch && chance(50);
    budget_ = is_long ? 3000 : budget_;
    count_ = !request.batch ? 1 : between(1, budget_ == 20 ? pick({8, 40, 700}) : 8);
    stray_ = chance(25) ? pick({1, 15, 15, 80}) : 0;
    order_ = Order(between(0, 5));
    spread_ = order_ == kPacked || chance(25);

    List dst_sizes = sizes(between(request.batch, pick({1, 2, 5}))),
         src_sizes = dst_sizes;
    while (is_long && capped_product(dst_sizes) < 600) {
      dst_sizes = src_sizes = sizes(between(1, 3));
    }
    if (reshapes) {
      std::shuffle(src_sizes.begin(), src_sizes.end(), random_);
    }
    for (i64& size : src_sizes) {
      size = broadcasts && chance(50) ? 1 : size;
    }
    const List dst_steps = steps(dst_sizes.size(), !request.read);
    const List src_steps =
        case_.shared && chance(70) ? dst_steps : steps(src_sizes.size(), true);
    const Type type = Type(between(0, kTypeCount - 1));
    case_.src =
        tensor(extents(src_sizes, src_steps), type, !case_.shared && chance(30));
    const Type to = chance(40) ? Type(between(0, kTypeCount - 1)) : type;
    case_.dst = case_.shared   ? case_.src
                : request.read ? result(dst_sizes, to)
                               : tensor(extents(dst_sizes, dst_steps), to);
    // Regions that are clipped or folded may be several times as long as an array.
    for (size_t axis = 0;
         axis < src_sizes.size() && (usual_mode_ == kClip || has_edges_) &&
         !request.read && !reshapes;
         ++axis) {
      if (src_sizes[axis] == dst_sizes[axis] && (usual_mode_ == kClip || chance(50)) &&
          capped_product(dst_sizes) < 4 * budget_ && chance(30)) {
        src_sizes[axis] = dst_sizes[axis] *= between(2, 6);
      }
    }
    case_.regions.assign(count_,
                         {{{}, src_sizes, src_steps}, {{}, dst_sizes, dst_steps}});

    request.src.view = case_.src.view;
    request.dst.view = case_.dst.view;
    for (size_t axis = 0; axis < src_sizes.size(); ++axis) {
      add_axis(axis, ragged && chance(50));
    }
    return std::move(case_);
  }

 private:
  // Of the origins on an axis.
  enum Order { kAtRandom, kAlsoAtRandom, kRising, kFalling, kFew, kPacked };

  i64 between(i64 low, i64 high) { return low + random_() % (high - low + 1); }
  bool chance(int percent) { return between(0, 99) < percent; }
  i64 pick(std::initializer_list<i64> values) {
    return values.begin()[between(0, values.size() - 1)];
  }

  List sizes(int rank) {
    List sizes(rank);
    for (i64& size : sizes) {
      size = pick({1, 2, 3, 3, 4, 5, 8, 17, 33, 70, 150, 1100});
    }
    while (capped_product(sizes) > budget_) {
      sizes[between(0, rank - 1)] = between(1, 3);
    }
    return sizes;
  }

  List steps(int rank, bool varied) {
    List steps(rank, 1);
    varied &= chance(50);
    for (i64& step : steps) {
      step = varied ? pick({1, 1, 1, -1, -1, 2, -2, 3}) : 1;
    }
    return steps;
  }

  List extents(List sizes, const List& steps) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = (sizes[i] - 1) * std::abs(steps[i]) + 1;
      sizes[i] += capped_product(sizes) < 4 * budget_ ? pick({0, 0, 1, 3, 9}) : 0;
    }
    // Room for the regions to lie apart.
    if (spread_ && !sizes.empty()) {
      sizes[0] *= count_;
    }
    return sizes;
  }

  // Each digit is {axis, extent, stride}, and an axis's coarser digits come first.
  static List offsets_of(const List& shape, const std::vector<List>& digits,
                         i64 first) {
    List offsets{first};
    for (i64 axis = 0; axis < std::ssize(shape); ++axis) {
      for (const List& digit : digits) {
        if (digit[0] == axis) {
          List finer;
          for (size_t i = 0; i < offsets.size() * digit[1]; ++i) {
            finer.push_back(offsets[i / digit[1]] + i64(i % digit[1]) * digit[2]);
          }
          offsets = std::move(finer);
        }
      }
    }
    return offsets;
  }

  // A strided array, or a tiled view of a flat one. Gradients are row-major.
  Tensor tensor(const List& shape, Type type, bool may_repeat = false) {
    Tensor t{{}, {}, shape, {}, 1};
    const bool is_view = !shape.empty() && chance(25),
               dense = case_.backward && !is_view;
    std::vector<List> digits;
    for (i64 axis = 0; axis < std::ssize(shape); ++axis) {
      digits.push_back({axis, shape[axis], 0});
    }
    for (i64 axis = 0; is_view && axis < std::ssize(shape); ++axis) {
      const i64 tile = std::gcd(shape[axis], pick({1, 12, 16, 35, 66}));
      digits[axis][1] /= tile;
      digits.push_back({axis, tile, 0});
      t.view.tiling.push_back(2);
    }
    List order(digits.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (!dense && chance(50)) {
      std::shuffle(order.begin(), order.end(), random_);
    }
    i64 first = dense ? 0 : between(0, 3);
    const i64 margin = first;
    for (i64 d : order) {
      const bool backwards = !dense && chance(10);
      digits[d][2] = backwards ? -t.elements : t.elements;
      first += backwards ? (digits[d][1] - 1) * t.elements : 0;
      t.elements =
          t.elements * digits[d][1] + (!dense && t.elements < 500 && chance(15));
    }
    if (is_view && may_repeat && digits[0][2] > 0) {
      digits[0][2] = between(0, 1);
    }
    t.elements += margin;
    t.offsets = offsets_of(shape, digits, first);
    List extents, strides;
    for (const List& digit : digits) {
      extents.push_back(digit[1]);
      strides.push_back(digit[2]);
    }
    if (is_view) {
      t.view = {View::kStrided, extents, strides, first, std::nullopt, t.view.tiling};
      extents = {t.elements}, strides = {1}, first = 0;
    }
    t.operand = {
        {to_dims(extents), type}, to_dims(strides), {0, first * size_of(type)}};
    return t;
  }

  Tensor result(const List& shape, Type type) const {
    Tensor t{
        {}, {}, shape, List(capped_product(shape)), count_ * capped_product(shape)};
    std::iota(t.offsets.begin(), t.offsets.end(), 0);
    t.operand.type = type;
    return t;
  }

  // A constant where all regions agree, and otherwise or by chance a table.
  Value entry(List values, bool must_vary, bool may_vary = true) {
    if (!may_vary ||
        (!must_vary && std::ranges::count(values, values[0]) == count_ && chance(70))) {
      return {values[0]};
    }
    case_.tables.push_back(std::move(values));
    case_.request.tables.push_back({case_.request.batch, -1});
    return {std::ssize(case_.tables) - 1, 0, Value::kTable};
  }

  Boundary draw_mode(bool is_src, i64 size) {
    if (!has_edges_ || chance(20)) {
      return usual_mode_;
    }
    const auto mode =
        Boundary(pick({kRaise, kClip, kWrap, kWrap, kEdge, kReflect, kSymmetric}));
    return mode == kClip && reshapes_ && size > 1             ? kRaise
           : mode > kWrap && !is_src && case_.combine != kAdd ? kWrap
                                                              : mode;
  }

  // Gives each region a step of its own, by chance.
  Value vary_step(size_t axis, bool is_src, Boundary mode) {
    const bool varies = has_edges_ && (is_src || !reshapes_) && chance(25);
    List steps;
    for (auto& both : case_.regions) {
      i64& step = (is_src ? both.first : both.second).step[axis];
      step = !varies                        ? step
             : mode != kRaise && chance(10) ? pick({7, -40, 1001})
                                            : pick({1, -1, step, -step});
      steps.push_back(step);
    }
    return entry(steps, false, varies);
  }

  i64 origin(i64 extent, i64 size, i64 step, Boundary mode) {
    if (stray_ == 80 && chance(stray_)) {
      return -between(1, 9999);
    }
    if (stray_ < 80 && chance(stray_)) {
      return pick({-1, -2, extent, extent - 1, extent + 1, kMaxInt, -kMaxInt - 1,
                   i64(1) << 32});
    }
    const i64 reach = std::max<i64>(size - 1, 0) * std::abs(step);
    const i64 slack = extent - 1 - reach;
    const i64 lowest = mode != kRaise && (slack < 0 || overhangs_)
                           ? between(-reach - 1, extent)
                           : between(0, std::max<i64>(slack, 0));
    return lowest + (step < 0 ? reach : 0);
  }

  void arrange(List& origins, size_t axis, bool is_src) {
    if (order_ == kRising || order_ == kFalling) {
      std::ranges::sort(origins);
    }
    if (order_ == kFalling) {
      std::ranges::reverse(origins);
    }
    const i64 few = between(1, 3);
    for (i64 r = 0, end = 0; r < count_; ++r) {
      const auto& both = case_.regions[r];
      if (order_ == kFew) {
        origins[r] = origins[r < few ? r : between(0, few - 1)];
      } else if (order_ == kPacked && axis == 0) {
        // End to end, but for a rare gap or overlap.
        origins[r] = end + (between(0, 2 * count_) == 0 ? pick({-1, 1}) : 0);
        end =
            origins[r] + std::max<i64>((is_src ? both.first : both.second).size[0], 0);
      }
    }
  }

  void add_axis(size_t axis, bool ragged) {
    std::optional<Value> shared_size;
    if (ragged) {
      List sizes;
      for (auto& [src, dst] : case_.regions) {
        sizes.push_back(src.size[axis] = dst.size[axis] =
                            chance(stray_ / 3) ? -2 : between(0, src.size[axis]));
      }
      shared_size = entry(sizes, true);
    }
    for (bool is_src : {true, false}) {
      const bool fixed = case_.request.read && !is_src;
      const Region& first = is_src ? case_.regions[0].first : case_.regions[0].second;
      const Boundary mode = fixed ? kRaise : draw_mode(is_src, first.size[axis]);
      const Value step = fixed ? Value{1} : vary_step(axis, is_src, mode);
      const bool must_vary = axis == 0 && is_src && case_.request.batch,
                 varies = must_vary || step.varies() || chance(50);
      overhangs_ = chance(mode >= kWrap ? 70 : 30);
      List origins;
      Region* region = nullptr;
      for (auto& both : case_.regions) {
        region = is_src ? &both.first : &both.second;
        origins.push_back(fixed ? 0
                          : !varies && !origins.empty()
                              ? origins[0]
                              : origin((is_src ? case_.src : case_.dst).shape[axis],
                                       region->size[axis], region->step[axis], mode));
      }
      if (!fixed && varies && !step.varies()) {
        arrange(origins, axis, is_src);
      }
      for (i64 r = 0; r < count_; ++r) {
        auto& both = case_.regions[r];
        (is_src ? both.first : both.second).origin.push_back(origins[r]);
        (is_src ? both.first : both.second).modes.push_back(mode);
      }
      if (!fixed) {
        (is_src ? case_.request.src : case_.request.dst)
            .axes.push_back({entry(origins, must_vary),
                             shared_size.value_or(Value{region->size[axis]}), step,
                             mode});
      }
    }
  }

  std::mt19937_64& random_;
  Case case_;
  i64 budget_ = 0, count_ = 0;
  int stray_ = 0;
  Order order_ = kAtRandom;
  Boundary usual_mode_ = kRaise;
  bool spread_ = false, overhangs_ = false, has_edges_ = false, reshapes_ = false;
};

}  // namespace

Case draw(std::mt19937_64& random) {
  return Drawer(random).run();
}

}  // namespace tcopy::fuzz
