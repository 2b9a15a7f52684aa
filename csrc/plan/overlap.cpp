// The first of these that applies is taken:
//
//   1. Host values, or else the tables' values, show that no read meets a write.
//   2. One region slides along its array, so it can go away from the overlap.
//   3. The source regions are gathered in a stage, or all that they can reach is copied
//      to a snapshot, whichever is smaller.

#include "plan/overlap.h"

#include <array>
#include <numeric>
#include <utility>

#include "plan/lower.h"

namespace tcopy {
namespace {

// Below this, staging the regions is cheaper than proving that they need not be.
constexpr i64 kWorthTestingBytes = 16 << 10;

// The indices [low, high] that a host region holds on one side of a pair.
Reach indices_of(const Pair& pair, const Axis& axis) {
  if (axis.anchor != kAnchorArray) {
    return {0, axis.places - 1};
  }
  if (axis.varies() || pair.size.varies()) {
    return {0, axis.extent / pair.granule - 1};
  }
  Edge edge{{axis.origin.number, false}, axis.step, axis.extent};
  Span span = inside(edge, std::max<i64>(pair.size.number, 0));
  if (span.count == 0) {
    return {0, 0};
  }
  i64 a = index_at(edge, span.first), b = index_at(edge, span.first + span.count - 1);
  return {std::min(a, b) / pair.granule, std::max(a, b) / pair.granule};
}

// Whether host values alone show that no region reads what any region writes.
bool provably_apart(const Step& step, bool same_axes) {
  const Copy& copy = step.copy;
  for (const Pair& a : copy.pairs) {
    for (const Pair& b : copy.pairs) {
      if (!same_axes || a.src.label < 0 || a.src.label != b.dst.label ||
          a.src.varies() || b.dst.varies()) {
        continue;
      }
      Reach read = indices_of(a, a.src), written = indices_of(b, b.dst);
      auto pace = [](const Axis& axis) {
        return std::clamp(axis.step, -kMaxInt, kMaxInt);
      };
      bool exact = !a.size.varies() && !b.size.varies();
      if (read.high < written.low || written.high < read.low ||
          (exact &&
           (read.low - written.low) % std::gcd(pace(a.src), pace(b.dst)) != 0)) {
        return true;
      }
    }
  }
  auto bytes = [&](Axis Pair::* side, Type type, Memory memory) {
    Reach reach = reach_of(copy, side);
    return Reach{memory.offset_bytes + reach.low * size_of(type),
                 memory.offset_bytes + (reach.high + 1) * size_of(type) - 1};
  };
  Reach read = bytes(&Pair::src, copy.src.type, step.src);
  Reach written = bytes(&Pair::dst, copy.dst.type, step.dst);
  return read.high < written.low || written.high < read.low;
}

bool can_slide(const Step& step, Survey& survey) {
  const Copy& copy = step.copy;
  if (copy.regions != 1 || step.combine != kAssign || copy.src.type != copy.dst.type) {
    return false;
  }
  const std::optional<Nest> nest = lone_nest(copy, survey.tables());
  return nest && ascends(nest->loops) && std::ranges::all_of(nest->loops, [](Loop l) {
           return l.src_stride == l.dst_stride;
         });
}

// The room that the regions take in a stage. Where their outermost long axis is ragged
// and its sizes are known, they lie end to end along it.
struct Room {
  Dims most{};  // kept by any region, for each pair
  int packed = -1;
  std::unique_ptr<i64[]> starts{};  // on that pair, and then the total
};

Room room_for(const Copy& copy, Survey* survey) {
  Room room;
  const bool measures = survey && is_ragged(copy);
  for (const Pair& pair : copy.pairs) {
    room.most.push_back(measures && pair.size.varies() ? 0 : pair.bound());
  }
  if (!measures) {
    return room;
  }
  const auto outermost = std::ranges::find_if(copy.pairs, [](const Pair& pair) {
    return pair.src.present() && !pair.size.is(1);
  });
  // A gather cannot see that a region is dropped along a broadcast, and would write to
  // it.
  const bool broadcasts = std::ranges::any_of(copy.pairs, [](const Pair& pair) {
    return !pair.src.present() && !pair.size.is(1);
  });
  if (outermost != copy.pairs.end() && outermost->size.varies() && !broadcasts) {
    room.packed = outermost - copy.pairs.begin();
    room.starts = std::make_unique<i64[]>(copy.regions + 1);
  }
  Placer placer(copy, survey->tables());
  for (i64 region = 0; region < copy.regions; ++region) {
    const bool kept = placer.place(region) < Placer::kEmpty;
    for (int p : placer.varying()) {
      room.most[p] = std::max(room.most[p], kept ? placer.box().count[p] : 0);
    }
    if (room.starts) {
      room.starts[region + 1] =
          room.starts[region] + (kept ? placer.box().count[room.packed] : 0);
    }
  }
  return room;
}

}  // namespace

Reach reach_of(const Copy& copy, Axis Pair::* side) {
  i64 offset = side == &Pair::src ? copy.src.offset : copy.dst.offset;
  Reach reach{offset, offset};
  auto add = [&](i64 low, i64 high, i64 stride) {
    reach.low += std::min(low * stride, high * stride);
    reach.high += std::max(low * stride, high * stride);
  };
  for (const Pair& pair : copy.pairs) {
    const Axis& axis = pair.*side;
    if (!axis.present()) {
      continue;
    }
    auto [low, high] = indices_of(pair, axis);
    for (auto [extent, stride] : axis.fragments) {
      add(0, extent - 1, stride);
      low /= extent;
      high /= extent;
    }
    add(low, std::max(low, high), axis.stride);
  }
  return reach;
}

void separate_sides(Step& step, bool same_axes, Survey* survey, Job& job) {
  const Copy& copy = step.copy;
  const Type type = copy.src.type;
  const i64 most = capped_product(region_bound(copy), copy.regions);

  if (most == 0 || provably_apart(step, same_axes) ||
      (survey && same_axes && varies(copy) &&
       most >= kWorthTestingBytes / size_of(type) &&
       !job.tested("do reads meet writes?", survey->reads_meet_writes(copy)))) {
    return;
  }
  if (survey && can_slide(step, *survey)) {
    step.order = Order::kSliding;
    return;
  }

  Room room = room_for(copy, survey);
  Staged staged = stage_kept(copy, room.most);
  Dims strides = row_major_strides(staged.shape);
  i64 elements = capped_product(staged.shape);
  if (room.starts) {
    const i64 total = room.starts[copy.regions];
    strides[0] = strides[staged.scatter.pairs[room.packed].src.dim];
    // The last region has room to grow, as the others have into their neighbours.
    elements = capped_product(room.starts[copy.regions - 1] + room.most[room.packed],
                              strides[0]);
    for (Axis* slots :
         {&staged.gather.pairs.front().dst, &staged.scatter.pairs.back().src}) {
      slots->origin = {.number = std::ssize(job.tables), .kind = Value::kTable};
      slots->extent = total + 1;
    }
  }

  // A stage would hide which regions of a kLastOnly hold the same element.
  if (auto [low, high] = reach_of(copy, &Pair::src);
      high - low < elements || step.order == Order::kLastOnly) {
    elements = high - low + 1;
    const Memory temporary = job.temporary(elements * size_of(type));
    const Dims unit = to_dims(std::array{1});
    job.steps.push_back({whole_copy(to_dims(std::array{elements}), unit, unit, type),
                         step.src, temporary});
    job.steps.back().copy.src.offset = low;
    step.copy.src.offset -= low;
    step.src = temporary;
  } else {
    if (room.starts) {
      job.stage_slots = std::move(room.starts);
      job.tables.push_back({{reinterpret_cast<const char*>(job.stage_slots.get()),
                             kInt64,
                             {.stride = 1}}});
    }
    bind(staged.gather, &Pair::dst, strides);
    bind(staged.scatter, &Pair::src, strides);
    const Memory stage = job.temporary(capped_product(elements, size_of(type)));
    job.steps.push_back(
        {std::move(staged.gather), std::exchange(step.src, stage), stage});
    step.copy = std::move(staged.scatter);
  }
}

}  // namespace tcopy
