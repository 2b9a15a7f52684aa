#include "cpu/overlap.h"

#include "cpu/batch.h"
#include "cpu/footprint.h"
#include "cpu/pages.h"
#include "plan/stage.h"

namespace tcopy::cpu {
namespace {

// Below this, staging a region is cheaper than proving that it need not be.
constexpr i64 kWorthTestingBytes = 16 << 10;

std::unique_ptr<char[]> allocate(i64 bytes) {
  std::unique_ptr<char[]> memory(new char[bytes]);
  advise_huge_pages(memory.get(), bytes);
  return memory;
}

// A region that slides within its array goes tile by tile, away from the overlap.
bool try_sliding(const Work& work) {
  const Copy& copy = work.copy;
  Placer placer(copy, work.tables);
  if (copy.regions != 1 || work.add || copy.src.type != copy.dst.type ||
      placer.place(0) >= Placer::kEmpty) {
    return false;
  }
  std::optional<Nest> nest = shared_nest(copy, placer.box(), {});
  if (!nest || !ascends(nest->loops) || !std::ranges::all_of(nest->loops, [](Loop l) {
        return l.src_stride == l.dst_stride;
      })) {
    return false;
  }
  Mode mode = work.mode(nest->element_count());
  mode.buffered = true;
  const Pipeline pipeline(nest->loops, mode);
  const char* src = work.src + nest->src_offset * size_of(mode.from);
  char* dst = work.dst + nest->dst_offset * size_of(mode.to);
  if (dst < src) {
    pipeline.run(src, dst, nullptr, 1);
  } else {
    pipeline.run_backwards(src, dst);
  }
  return true;
}

// Gathers all regions to a stage and then scatters them. Each takes just the room that
// its outermost long axis needs, so ragged regions lie end to end.
std::optional<Fault> run_staged(const Step& step, const Work& work) {
  const Copy& copy = work.copy;
  Dims most;
  for (const Pair& pair : copy.pairs) {
    most.push_back(pair.size.varies() ? 0 : pair.bound());
  }
  int ragged = -1;
  for (int p = most.size() - 1; p >= 0; --p) {
    if (copy.pairs[p].src.present() && !copy.pairs[p].size.is(1)) {
      ragged = copy.pairs[p].size.varies() ? p : -1;
    }
  }
  std::vector<i64> starts{0};
  Placer placer(copy, work.tables);
  for (i64 region = 0; is_ragged(copy) && region < copy.regions; ++region) {
    bool kept = placer.place(region) < Placer::kEmpty;
    for (int p : placer.varying()) {
      most[p] = std::max(most[p], kept ? placer.box().count[p] : 0);
    }
    if (ragged >= 0) {
      starts.push_back(starts.back() + (kept ? placer.box().count[ragged] : 0));
    }
  }

  Staged staged = stage_kept(copy, most);
  Dims strides = row_major_strides(staged.shape);
  i64 elements = capped_product(staged.shape);
  std::vector<Table> tables(work.tables.begin(), work.tables.end());
  if (ragged >= 0) {
    strides[0] = strides[staged.scatter.pairs[ragged].src.dim];
    elements = capped_product(starts.back(), strides[0]);
    for (Axis* slots :
         {&staged.gather.pairs.front().dst, &staged.scatter.pairs.back().src}) {
      slots->origin = {.number = i64(tables.size()), .kind = Value::kTable};
      slots->extent = starts.back() + 1;
    }
    tables.push_back({reinterpret_cast<const char*>(starts.data()), kInt64, 1, 0});
  }

  if (auto [low, high] = reach_of(copy, &Pair::src); high - low < elements) {
    Step rest = step;
    i64 bytes;
    Step snapshot = snapshot_source(rest, 0, bytes);
    auto memory = allocate(bytes);
    run_regions({snapshot.copy, {}, work.src, memory.get()});
    return run_regions({rest.copy, work.tables, memory.get(), work.dst, work.add});
  }
  bind(staged.gather, &Pair::dst, strides);
  bind(staged.scatter, &Pair::src, strides);
  auto stage = allocate(elements * size_of(copy.src.type));
  run_regions({staged.gather, tables, work.src, stage.get()});
  return run_regions({staged.scatter, tables, stage.get(), work.dst, work.add});
}

}  // namespace

std::optional<Fault> run_overlapping(const Step& step, const Work& work) {
  const Copy& copy = work.copy;
  i64 bytes = capped_product(capped_product(region_bound(copy), copy.regions),
                             size_of(copy.src.type));
  if (step.same_axes && varies(copy) && bytes >= kWorthTestingBytes &&
      !reads_meet_writes(copy, work.tables)) {
    return run_regions(work);
  }
  return try_sliding(work) ? std::nullopt : run_staged(step, work);
}

// The regions take from a scratch copy of the source, last first, and each
// leaves zeros behind.
std::optional<Fault> run_last_only(const Step& step, const Work& work) {
  const Copy& copy = work.copy;
  Copy mirror = copy;
  mirror.dst = copy.src;
  mirror.reshape = false;
  std::erase_if(mirror.pairs, [](const Pair& pair) { return !pair.src.present(); });
  for (Pair& pair : mirror.pairs) {
    pair.dst = pair.src;
  }
  auto scratch = allocate(step.src_elements * size_of(copy.src.type));
  run_regions({mirror, work.tables, work.src, scratch.get()});

  // The same pairs, so that one box serves both, from zeros to the source's addresses.
  Copy clear = swapped(copy);
  clear.src = {.type = copy.src.type};
  clear.reshape = false;
  for (Pair& pair : clear.pairs) {
    pair.src.tiles.clear();
    pair.src.stride = 0;
    pair.size = pair.dst.present() ? pair.size : Value{1};
  }
  const Work take{copy, work.tables, scratch.get(), work.dst, true};
  const Work wipe{clear, work.tables, kZeros, scratch.get()};
  Placer placer(copy, work.tables);
  Box wiped;
  auto mirror_box = [&] {
    for (size_t p = 0; p < copy.pairs.size(); ++p) {
      wiped.count[p] = copy.pairs[p].src.present() ? placer.box().count[p] : 1;
      wiped.src[p] = 0;
      wiped.dst[p] = placer.box().src[p];
    }
  };
  mirror_box();
  const Mode take_mode = take.mode(region_bound(copy)), wipe_mode = wipe.mode(0);
  const BatchPlan take_plan(take, take_mode, placer.box(), motion_of(copy));
  const BatchPlan wipe_plan(wipe, wipe_mode, wiped, motion_of(clear));
  Mover take_mover(take, take_mode), wipe_mover(wipe, wipe_mode);
  std::optional<Fault> fault;
  for (i64 region = copy.regions - 1; region >= 0; --region) {
    Placer::Outcome outcome = placer.place(region);
    if (outcome == Placer::kFaulty) {
      fault = placer.fault();
    } else if (outcome != Placer::kEmpty) {
      take_plan.move(placer.box(), take_mover, 1);
      mirror_box();
      wipe_plan.move(wiped, wipe_mover, 1);
    }
  }
  return fault;
}

}  // namespace tcopy::cpu
