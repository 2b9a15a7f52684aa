#include "plan/stage.h"

namespace tcopy {
namespace {

Staged begin_stage(const Copy& copy, Type type) {
  Staged staged{copy, copy, {}};
  staged.gather.pairs.clear();
  staged.gather.reshape = false;
  staged.gather.dst = {.name = copy.dst.name, .type = type};
  staged.scatter.src = {.name = copy.src.name, .type = type};
  return staged;
}

// A gather leaves out pairs whose clipping could excuse its errors. The scatter has
// all.
void leave_errors_to_scatter(Staged& staged) {
  if (clips(staged.scatter)) {
    for (Pair& pair : staged.gather.pairs) {
      for (Axis* axis : {&pair.src, &pair.dst}) {
        const bool raises =
            axis->boundary == kRaise || (axis->boundary >= kWrap && axis->extent == 0);
        axis->boundary = raises && axis->label >= 0 ? kClip : axis->boundary;
      }
    }
  }
}

// Appends an axis to the stage and returns it.
Axis add_axis(Staged& staged, i64 extent) {
  staged.shape.push_back(extent);
  return {.step = 1, .extent = extent, .stride = 1, .dim = staged.shape.size() - 1};
}

// The pair with which both halves find their region's slot.
void add_slots(Staged& staged, Value counter) {
  Axis slots = add_axis(staged, counter.column);
  slots.origin = counter;
  staged.gather.pairs.push_back({.dst = slots});
  staged.scatter.pairs.push_back({.src = slots});
}

// A granule's width is no axis of the stage: it folds into the last one.
void fold_width(Staged& staged, const View& view, Type type) {
  Axis& width = staged.gather.pairs.back().dst;
  Axis& last = staged.gather.pairs[staged.gather.pairs.size() - 2].dst;
  i64 granule = staged.gather.pairs[staged.gather.pairs.size() - 2].granule;
  staged.shape.pop_back();
  staged.shape.back() = capped_product(staged.shape.back() / granule, width.extent);
  last.stride = width.extent;
  if (view.kind == View::kPacked) {
    staged.shape.back() = ceil_div(staged.shape.back(), size_of(type));
    staged.gather.dst.type = kUint8;
    last.dim = -1;
  }
  width.dim = last.dim;
}

}  // namespace

Staged stage_regions(const Request& request, const Copy& copy, Type type,
                     const Staging& staging) {
  Staged staged = begin_stage(copy, type);
  for (int p = 0; p <= std::ssize(copy.pairs); ++p) {
    if (p == request.levels && request.batch) {
      add_slots(staged, staging.shared && request.stack
                            ? copy.pairs[p].src.origin
                            : copy.counter(copy.listed, staging.shared));
    }
    if (p == std::ssize(copy.pairs) || !copy.pairs[p].src.present()) {
      continue;
    }
    Pair pair = copy.pairs[p];
    const bool counter = pair.src.origin.kind == Value::kCounter;
    const auto [anchor, most] = counter ? StageAxis{kAnchorArray}
                                : pair.src.label < 0 || staging.axes.empty()
                                    ? StageAxis{}
                                    : staging.axes[pair.src.label];
    const Axis place =
        counter && p >= request.levels
            ? Axis{}
            : add_axis(staged, anchor == kAnchorArray  ? pair.src.extent
                               : anchor == kAnchorKept ? std::min(most, pair.bound())
                               : pair.size.varies()
                                   ? most
                                   : std::max<i64>(pair.size.number, 0));
    if (anchor == kAnchorArray) {
      redirect(pair.dst = place.present() ? pair.src : place, place, anchor);
    } else if (anchor == kAnchorKept || pair.size.varies() ||
               (pair.may_cut() && pair.dst.present())) {
      redirect(pair.dst, place, anchor);
      pair.room = staged.scatter.pairs[p].room = place.extent;
    } else {
      pair.dst = place;
    }
    redirect(staged.scatter.pairs[p].src, place, anchor);
    staged.gather.pairs.push_back(std::move(pair));
  }
  if (request.src.view.moves_bits()) {
    fold_width(staged, request.src.view, type);
  }
  if (!request.read) {
    leave_errors_to_scatter(staged);
  }
  return staged;
}

Staged stage_kept(const Copy& copy, const Dims& most) {
  Staged staged = begin_stage(copy, copy.src.type);
  add_slots(staged, {1, i32(copy.regions), Value::kCounter});
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    Pair pair = copy.pairs[p];
    if (pair.src.present()) {
      Axis place = add_axis(staged, most[p]);
      pair.room = staged.scatter.pairs[p].room = most[p];
      redirect(pair.dst, place, kAnchorKept);
      redirect(staged.scatter.pairs[p].src, place, kAnchorKept);
      staged.gather.pairs.push_back(std::move(pair));
    } else if (pair.size.is(1)) {
      // Kept for its bounds, so that a region which the scatter skips takes no room.
      redirect(pair.dst, {}, kAnchorKept);
      staged.gather.pairs.push_back(std::move(pair));
    }
  }
  leave_errors_to_scatter(staged);
  return staged;
}

}  // namespace tcopy
