#include "plan/staging.h"

#include <functional>
#include <ranges>
#include <tuple>

#include "plan/message.h"

namespace tcopy {
namespace {

constexpr i64 kSmallElements = 1 << 20;  // too few to be worth saving

// What the regions do on one source axis.
struct Use {
  int pair;
  i64 asked;    // at most, or -1 where that is unknown
  i64 kept;     // at most
  bool shifts;  // clipping may drop a region's first elements
};

bool may_start_outside(const Axis& axis, const SideRequest& side) {
  return axis.boundary == kLastLap ||
         (axis.boundary == kClip && side.axes[axis.label].origin &&
          (axis.origin.varies() || axis.origin.number < 0 || axis.step < 0 ||
           axis.steps.varies()));
}

i64 most_asked(const Copy& copy, Value size, Tables tables) {
  if (!size.varies()) {
    return std::max<i64>(size.number, 0);
  }
  const Table& table = tables[size.number];
  i64 most = table.data ? 0 : -1;
  for (i64 region = 0; table.data && region < copy.regions; ++region) {
    const Number n = table.at(region, size.column);
    most = std::max(most, n.is_unsigned && n.bits < 0 ? kMaxInt : n.bits);
  }
  return most;
}

// Under a shapeless compile, any size of a list may come to vary.
std::vector<Use> uses_of(const Request& request, const Copy& copy, Tables tables,
                         bool is_shapeless) {
  std::vector<Use> uses;
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    if (const Pair& pair = copy.pairs[p]; pair.src.label >= 0) {
      const bool follows_shape =
          is_shapeless && !request.src.given(pair.src.label).size;
      const i64 asked =
          follows_shape && request.list ? -1 : most_asked(copy, pair.size, tables);
      uses.push_back({p, asked, asked < 0 || follows_shape ? kMaxInt : asked,
                      may_start_outside(pair.src, request.src) ||
                          may_start_outside(pair.dst, request.dst)});
    }
  }
  return uses;
}

// Narrows the uses to what the regions really keep, and returns its total.
i64 measure(Copy copy, Tables tables, std::vector<Use>& uses) {
  for (Use& use : uses) {
    copy.pairs[use.pair].src.anchor = kAnchorRegion;
    use.kept = 0;
    use.shifts = false;
  }
  Placer placer(copy, tables);
  i64 total = 0;
  for (i64 region = 0; region < copy.regions; ++region) {
    if (placer.place(region) < Placer::kEmpty) {
      i64 elements = 1;
      for (Use& use : uses) {
        const i64 count = placer.box().count[use.pair];
        use.kept = std::max(use.kept, count);
        use.shifts |= placer.box().src[use.pair] > 0;
        elements = capped_product(elements, count);
      }
      total = capped_sum(total, elements);
    }
  }
  return total;
}

StagingChoice layout(const Request& request, const Copy& copy,
                     const std::vector<Use>& uses, bool windows, bool shared) {
  // A shared stage has the source's own axes, which must be walked in one way.
  shared &= !request.list && std::ranges::none_of(copy.pairs, [](const Pair& pair) {
    return pair.src.bends() || pair.dst.boundary == kLastLap;
  });
  StagingChoice choice{{std::vector<StageAxis>(uses.size()), shared}};
  for (const auto& [p, asked, kept, shifts] : uses) {
    const Pair& pair = copy.pairs[p];
    const Value origin = pair.src.origin;
    const bool windowed =
        asked < 0 || (windows && asked / 2 > std::min(kept, pair.bound()));
    const bool differs =
        shared && origin.varies() && request.tables[origin.number].per_region;
    const StageAxis axis = shared && (differs || (windowed && shifts))
                               ? StageAxis{kAnchorArray}
                           : windowed ? StageAxis{kAnchorKept, kept}
                                      : StageAxis{kAnchorRegion, asked};
    choice.staging.axes[pair.src.label] = axis;
    const u64 bit = u64(1) << pair.src.label;
    choice.moved |= axis.anchor == kAnchorArray || (windowed && shifts) ? bit : 0;
    choice.resized |= axis.anchor != kAnchorRegion || pair.size.varies() ? bit : 0;
  }
  choice.elements =
      capped_product(stage_regions(request, copy, kUint8, choice.staging).shape);
  return choice;
}

}  // namespace

bool drops(const Copy& copy) {
  return is_ragged(copy) || std::ranges::any_of(copy.pairs, &Pair::may_cut);
}

StagingChoice choose_staging(const Request& request, const Copy& copy, Tables tables,
                             bool is_shapeless) {
  std::vector<Use> uses = uses_of(request, copy, tables, is_shapeless);
  const StagingChoice as_asked = layout(request, copy, uses, false, false);
  if (as_asked.elements <= kSmallElements && !as_asked.moved) {
    return as_asked;
  }
  const bool measures =
      drops(copy) && !is_shapeless && std::ranges::all_of(tables, &Table::data);
  i64 kept = measures ? measure(copy, tables, uses) : 0;
  auto with = std::bind_front(layout, std::cref(request), std::cref(copy), uses);
  const StagingChoice choices[] = {with(false, false), with(false, true),
                                   with(true, false), with(true, true)};
  if (!measures) {
    auto dst = copy.pairs | std::views::transform([](auto& p) { return p.dst.extent; });
    const i64 larger_array = std::max(choices[3].elements, capped_product(dst));
    kept = std::min(choices[2].elements, is_ragged(copy) ? larger_array : kMaxInt);
  }

  // Among those of a fair size, the one closest to what was asked; else the smallest.
  const i64 fair = std::max(capped_product(kept, 4), kSmallElements);
  const StagingChoice& best =
      *std::ranges::min_element(choices, {}, [&](const StagingChoice& choice) {
        return std::tuple(std::max(choice.elements, fair), choice.moved != 0,
                          choice.resized != as_asked.resized,
                          std::max(choice.elements, kSmallElements));
      });
  if (measures &&
      best.elements > std::max(capped_product(kept, 64), 16 * kSmallElements)) {
    refuse(copy.function, "transform would need an array of ", best.elements,
           " elements for regions that hold ", kept,
           ". Copy the long and the short ones in separate calls.");
  }
  return best;
}

}  // namespace tcopy
