// The regions are weighed, and shared among threads in one of three ways: as ranges of
// regions where those are apart, as ranges of one destination axis (partition.h), or
// one region at a time. A thread then takes its regions in strips. The ordinary ones of
// a strip run one shared nest together, and the irregular ones go through a Placer.

#include "cpu/batch/batch.h"

#include <mutex>
#include <utility>

#include "cpu/batch/gaps.h"
#include "cpu/batch/partition.h"
#include "cpu/system/threads.h"

namespace tcopy::cpu {
namespace {

// Finding and starting a region costs about as much as copying this many bytes.
constexpr double kRegionCostBytes = 96;

// The bytes of a plain copy that takes about as long. Short rows cost by the element.
double cost_bytes(const Copy& copy, const Mode& mode) {
  const bool has_rows = std::ranges::any_of(copy.pairs, [](const Pair& pair) {
    return pair.src.pace() == 1 && pair.src.stride == 1 && pair.dst.pace() == 1 &&
           pair.dst.stride == 1 && pair.bound() >= 16;
  });
  return mode.bytes() + (has_rows ? 0 : 3 * mode.elements);
}

// The regions [begin, end), cut to destination indices [low, high) of `pair`, if any.
struct Share {
  i64 begin;
  i64 end;
  int pair = -1;
  i64 low = 0;
  i64 high = 0;
  int threads = 1;  // for each region
};

// Places regions, records the first fault, and fills gaps.
class Gate {
 public:
  explicit Gate(const Work& work) : placer(work.copy, work.tables), work_(work) {}

  // Returns whether to move the region.
  bool admit(i64 region, int threads) {
    const Placer::Outcome outcome = placer.place(region);
    if (outcome == Placer::kFaulty && !fault) {
      fault = placer.fault();
    }
    if (outcome != Placer::kWhole && work_.gaps) {
      if (!gaps_) {
        gaps_ = std::make_unique<Gaps>(work_);
      }
      gaps_->fill(region, outcome == Placer::kClipped ? &placer.box() : nullptr,
                  threads);
    }
    return outcome < Placer::kEmpty;
  }

  Placer placer;
  std::optional<Fault> fault;

 private:
  const Work& work_;
  std::unique_ptr<Gaps> gaps_;
};

class Worker {
 public:
  Worker(const Work& work, const Mode& mode, const BatchPlan& plan,
         const Motion& motion, const Share& share)
      : work_(work),
        plan_(plan),
        share_(share),
        gate_(work),
        scanner_(work.copy, work.tables, motion.moving, size_of(mode.from),
                 size_of(mode.to), plan.ring()),
        mover_(work, mode, plan, gate_.placer) {}

  std::optional<Fault> run() {
    bool scans = plan_.is_shared() && scanner_.has_ordinary() &&
                 gate_.placer.fixed() == Placer::kWhole && share_.threads == 1 &&
                 (share_.pair < 0 || work_.copy.pairs[share_.pair].dst.origin.varies());
    for (i64 first = share_.begin; first < share_.end; first += kStrip) {
      i64 count = std::min(kStrip, share_.end - first);
      if (scans) {
        run_strip(first, count);
      } else {
        for (i64 i = 0; i < count; ++i) {
          run_one(first + i);
        }
      }
    }
    mover_.flush();
    Pipeline::finish();
    return gate_.fault;
  }

 private:
  void run_strip(i64 first, i64 count) {
    alignas(kLineBytes) i64 origins[kStrip];
    const Claim claim = share_.pair < 0 ? kAll : claim_on(first, count, origins);
    if (claim == kNone) {
      return;
    }
    if (!scanner_.scan(first, count) && claim == kAll) {
      return move_ordinary(count);
    }
    // Two loops with no branch on the data: sort the regions, then keep ours.
    i64 mine[kStrip];
    std::fill_n(mine, count, 1);
    if (claim == kSome) {
      const bool owns_ragged = scanner_.ragged() == share_.pair;
      const i64 size = work_.copy.pairs[share_.pair].size.number, low = share_.low,
                high = share_.high;
      for (i64 i = 0; i < count; ++i) {
        // Sign bits: an ordinary region's indices cannot overflow.
        const u64 begin = origins[i],
                  last = begin + (owns_ragged ? scanner_.sizes[i] : size) - 1;
        const u64 leaves = ((begin - low) | (high - 1 - last)) >> 63;
        const u64 misses = ((last - low) | (high - 1 - begin)) >> 63;
        mine[i] = leaves ^ 1;
        scanner_.irregular[i] |= leaves & ~misses;
      }
    }
    for (i64 i = 0; i < count; ++i) {
      i64 kept = 0;
      for (; i < count && !scanner_.irregular[i]; ++i) {
        scanner_.src[kept] = scanner_.src[i];
        scanner_.dst[kept] = scanner_.dst[i];
        scanner_.sizes[kept] = scanner_.sizes[i];
        kept += mine[i];
      }
      move_ordinary(kept);
      if (i < count) {
        run_one(first + i);
      }
    }
  }

  void move_ordinary(i64 count) {
    if (count > 0) {
      mover_.flush();
      plan_.move(scanner_, count);
    }
  }

  // The most that a region of a strip asks for on the owned axis. What it keeps is no
  // guide to where it ends, since clipping may drop its start.
  i64 most_asked(i64 first, i64 count) const {
    const Value size = work_.copy.pairs[share_.pair].size;
    if (!size.varies()) {
      return size.number;
    }
    alignas(kLineBytes) i64 sizes[kStrip];
    read_values(work_.tables, size, first, count, sizes);
    u64 most = 1;
    for (i64 i = 0; i < count; ++i) {
      most = std::max<u64>(most, sizes[i]);
    }
    return std::min<u64>(most, kMaxInt);
  }

  // Which regions of a strip lie in the owned range. Sorted origins leave most strips
  // to one share. The first and the last share reach outside the axis, so that some
  // share meets every faulty region.
  enum Claim { kNone, kSome, kAll };
  Claim claim_on(i64 first, i64 count, i64* origins) const {
    const Axis& axis = work_.copy.pairs[share_.pair].dst;
    read_values(work_.tables, axis.origin, first, count, origins);
    if (axis.folds()) {  // so a region outside the range may be folded into it
      if (work_.copy.pairs[share_.pair].size.is(1)) {
        fold_values(work_.tables, axis, count, origins);
      }
      return kSome;
    }
    // Three samples spare most unsorted strips the loop.
    auto is_owned = [&](i64 origin) {
      return origin >= share_.low && origin < share_.high;
    };
    if (is_owned(origins[0]) != is_owned(origins[count - 1]) ||
        is_owned(origins[0]) != is_owned(origins[count / 2])) {
      return kSome;
    }
    i64 least = origins[0], most = origins[0];
    for (i64 i = 1; i < count; ++i) {
      least = std::min(least, origins[i]);
      most = std::max(most, origins[i]);
    }
    const i64 size = most_asked(first, count);
    if ((share_.low > 0 && most <= share_.low - size) ||
        (share_.high < axis.extent && least >= share_.high)) {
      return kNone;
    }
    return least >= share_.low && most <= share_.high - size ? kAll : kSome;
  }

  void run_one(i64 region) {
    if (!gate_.admit(region, share_.threads)) {
      return;
    }
    Box& box = gate_.placer.box();
    const int p = share_.pair;
    if (p < 0) {
      return mover_.move(box, share_.threads);
    }
    const i64 count = box.count[p], src = box.src[p], dst = box.dst[p];
    const Pair& pair = gate_.placer.copy().pairs[p];
    for (i64 done = 0; done < count;) {
      const Piece piece = pair.dst.piece_of(dst + done * pair.dst.pace(), count - done);
      const Edge owned{
          {piece.index - share_.low, false}, piece.pace, share_.high - share_.low};
      const Span ours = inside(owned, piece.count);
      if (ours.count > 0 &&
          (piece.pace != 0 || u64(owned.origin.bits) < u64(owned.extent))) {
        box.count[p] = ours.count;
        box.src[p] = src + (done + ours.first) * pair.src.pace();
        box.dst[p] = dst + (done + ours.first) * pair.dst.pace();
        mover_.move(box, 1);
      }
      done += piece.count;
    }
    box.count[p] = count, box.src[p] = src, box.dst[p] = dst;
  }

  const Work& work_;
  const BatchPlan& plan_;
  const Share& share_;
  Gate gate_;
  Scanner scanner_;
  Mover mover_;
};

std::vector<Share> share_out(const Work& work, const Workload& workload,
                             const Mode& mode, int threads, bool is_apart) {
  const Copy& copy = work.copy;
  const i64 n = copy.regions;
  const double region_bytes = mode.bytes() / n;
  if (threads == 1 || copy.dst.aliased) {
    return {{0, n}};
  }
  std::vector<Share> shares;
  // Ragged parts even out only where each holds many regions, or none is large.
  const bool are_small = 4.0 * threads * region_bound(copy) <= workload.elements;
  if ((is_apart || is_stacked(copy, &Pair::dst)) &&
      n >= (is_ragged(copy) && !are_small ? 1024 : 4) * threads) {
    // Each part builds its own pipelines for regions that bend.
    const i64 each =
        bends(copy) ? std::clamp<double>(mode.bytes() / threads / (1 << 20), 1, 8) : 8;
    for (i64 part = 0, parts = std::min<i64>(n, each * threads); part < parts; ++part) {
      shares.push_back({n * part / parts, n * (part + 1) / parts});
    }
    return shares;
  }
  // Every part looks at every region, so only large regions repay extra parts.
  if (threads_for(region_bytes / 4) < threads && !work.gaps) {
    int parts = threads * (region_bytes >= 4096 ? 4 : 1);
    if (auto found = partition(copy, work.tables, workload, parts)) {
      for (size_t i = 0; i + 1 < found->cuts.size(); ++i) {
        shares.push_back({0, n, found->pair, found->cuts[i], found->cuts[i + 1]});
      }
      return shares;
    }
  }
  return {{.begin = 0, .end = n, .threads = threads_for(region_bytes)}};
}

}  // namespace

std::optional<Fault> run_regions(const Work& work, bool is_apart) {
  const Copy& copy = work.copy;
  Gate gate(work);
  Placer& placer = gate.placer;
  if (copy.regions == 1 || placer.fixed() >= Placer::kEmpty) {
    for (i64 region = 0; region < copy.regions; ++region) {
      if (gate.admit(region, thread_count())) {
        const Work placed = work.of(placer.copy());
        const Mode mode = work.mode(element_count(copy, placer.box()));
        RegionCopier(placed, mode)
            .move(placer.box(), threads_for(cost_bytes(copy, mode)));
        Pipeline::finish();
      }
    }
    return gate.fault;
  }

  const Workload workload = weigh_batch(copy, work.tables);
  const Mode mode = work.mode(workload.elements);
  const int threads =
      threads_for(cost_bytes(copy, mode) + kRegionCostBytes * copy.regions);
  const std::vector<Share> shares = share_out(work, workload, mode, threads, is_apart);
  Motion motion = motion_of(copy);
  if (int owned = shares[0].pair; owned >= 0) {
    motion.resize(owned);
  }
  const BatchPlan plan(work, mode, placer.box(), motion, shares[0].pair);

  std::mutex mutex;
  std::optional<Fault> first;
  parallel_for(shares.size(), threads, [&](i64 part) {
    if (auto fault = Worker(work, mode, plan, motion, shares[part]).run()) {
      std::lock_guard lock(mutex);
      if (!first || fault->region < first->region) {
        first = fault;
      }
    }
  });
  return first;
}

}  // namespace tcopy::cpu
