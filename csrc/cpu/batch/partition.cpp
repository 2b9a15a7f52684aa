#include "cpu/batch/partition.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "cpu/batch/scanner.h"
#include "cpu/system/threads.h"

namespace tcopy::cpu {
namespace {

// The elements that a region asks for, at most what fits.
class Weigher {
 public:
  Weigher(const Copy& copy, Tables tables) : tables_(tables) {
    for (const Pair& pair : copy.pairs) {
      if (pair.size.varies()) {
        ragged_.push_back({pair.size, pair.bound() * pair.granule});
        fixed_ /= pair.granule;
      } else if (!copy.reshape || pair.dst.present()) {
        fixed_ *= pair.bound();
      }
    }
  }

  // Weighs up to kStrip regions, and returns their total.
  double operator()(i64 first, i64 count, double* weights) const {
    std::fill_n(weights, count, fixed_);
    for (auto [size, most] : ragged_) {
      i64 sizes[kStrip];
      read_values(tables_, size, first, count, sizes);
      for (i64 i = 0; i < count; ++i) {
        weights[i] *= std::clamp<i64>(sizes[i], 0, most);
      }
    }
    return std::reduce(weights, weights + count);
  }

 private:
  struct Size {
    Value size;
    i64 most;
  };
  Tables tables_;
  Inline<Size, kMaxPairs> ragged_;
  double fixed_ = 1;
};

// The regions that hold the elements at rising fractions of the whole batch.
class Quantiles {
 public:
  Quantiles(const Copy& copy, Tables tables, const Workload& workload)
      : regions_(copy.regions), weigh_(copy, tables), workload_(workload) {}

  i64 region_at(double fraction) {
    const std::vector<double>& running = workload_.running;
    if (running.empty()) {
      return fraction * regions_;
    }
    const double target = fraction * workload_.elements;
    const i64 strip =
        std::lower_bound(running.begin(), running.end() - 1, target) - running.begin();
    const i64 first = strip * kStrip, count = std::min(kStrip, regions_ - first);
    if (std::exchange(strip_, strip) != strip) {
      weigh_(first, count, weights_);
      total_ = strip > 0 ? running[strip - 1] : 0;
      passed_ = 0;
    }
    while (passed_ + 1 < count && total_ + weights_[passed_] < target) {
      total_ += weights_[passed_++];
    }
    return first + passed_;
  }

 private:
  i64 regions_;
  Weigher weigh_;
  const Workload& workload_;
  i64 strip_ = -1;
  i64 passed_ = 0;
  double total_ = 0;
  double weights_[kStrip];
};

bool can_own(const Copy& copy, const Pair& pair) {
  bool uncut = pair.size.is(1);
  return pair.dst.step != 0 && pair.dst.anchor == kAnchorArray && pair.granule == 1 &&
         (uncut || (!copy.reshape && pair.dst.step == 1));
}

}  // namespace

Workload weigh_batch(const Copy& copy, Tables tables) {
  Weigher weigh(copy, tables);
  Workload workload;
  if (!is_ragged(copy)) {
    double weight;
    workload.elements = weigh(0, 1, &weight) * copy.regions;
    return workload;
  }
  std::vector<double>& running = workload.running;
  running.resize(ceil_div(copy.regions, kStrip));
  const int threads = scan_threads(copy);
  parallel_ranges(running.size(), threads, [&](int, i64 begin, i64 end) {
    double weights[kStrip];
    for (i64 strip = begin; strip < end; ++strip) {
      const i64 first = strip * kStrip;
      running[strip] = weigh(first, std::min(kStrip, copy.regions - first), weights);
    }
  });
  std::partial_sum(running.begin(), running.end(), running.begin());
  workload.elements = running.empty() ? 0 : running.back();
  return workload;
}

std::optional<Partition> partition(const Copy& copy, Tables tables,
                                   const Workload& workload, int parts) {
  std::vector<int> candidates;
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    if (can_own(copy, copy.pairs[p])) {
      candidates.push_back(p);
    }
  }
  // Axes that vary come first: their parts take whole regions, not slices of each.
  std::ranges::sort(candidates, std::greater(), [&](int p) {
    return std::pair(copy.pairs[p].varies(), std::abs(copy.pairs[p].dst.stride));
  });

  Quantiles quantiles(copy, tables, workload);
  Placer placer(copy, tables);
  std::vector<std::vector<i64>> samples(candidates.size());
  const int samples_taken =
      std::clamp<double>(workload.elements / 16384, 8 * parts, 16 * parts + 112);
  for (auto& points : samples) {
    points.reserve(samples_taken);
  }
  for (int s = 0; s < samples_taken; ++s) {
    // Multiples of the golden ratio spread evenly and match no period of the input.
    double jitter = std::fmod((s + 1) * 0.6180339887498949, 1.0);
    if (placer.place(quantiles.region_at((s + jitter) / samples_taken)) >=
        Placer::kEmpty) {
      continue;
    }
    for (size_t c = 0; c < candidates.size(); ++c) {
      const Box& box = placer.box();
      const int p = candidates[c];
      const Axis& axis = placer.copy().pairs[p].dst;
      samples[c].push_back(
          axis.index_of(box.dst[p] + i64(jitter * box.count[p]) * axis.pace()));
    }
  }

  std::optional<Partition> best;
  double best_share = 0.8;
  for (size_t c = 0; c < candidates.size() && !samples[c].empty(); ++c) {
    std::vector<i64>& points = samples[c];
    std::ranges::sort(points);
    Partition partition{candidates[c], {0}};
    i64 largest = 0, before = 0;
    for (int part = 1; part <= parts; ++part) {
      i64 cut = part == parts ? copy.pairs[candidates[c]].dst.extent
                              : points[points.size() * part / parts];
      i64 below = std::ranges::lower_bound(points, cut) - points.begin();
      largest = std::max(largest, below - before);
      before = below;
      if (cut > partition.cuts.back()) {
        partition.cuts.push_back(cut);
      }
    }
    if (double share = double(largest) / points.size(); share < best_share) {
      best = std::move(partition);
      best_share = share;
      if (share < 1.4 / parts) {
        break;
      }
    }
  }
  return best;
}

}  // namespace tcopy::cpu
