#include "cpu/partition.h"

#include <cmath>

namespace tcopy::cpu {
namespace {

constexpr i64 kCensusBlock = 256;
constexpr int kSamples = 128;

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

  double operator()(i64 region) const {
    double weight = fixed_;
    for (auto [size, most] : ragged_) {
      weight *=
          std::clamp<i64>(tables_[size.number].at(region, size.column).bits, 0, most);
    }
    return weight;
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

// The region that holds the element at `fraction` of the whole batch.
i64 region_at(const Copy& copy, const Weigher& weigh, const Census& census,
              double fraction) {
  if (census.running.empty()) {
    return fraction * copy.regions;
  }
  double target = fraction * census.elements;
  i64 block = std::ranges::lower_bound(census.running, target) - census.running.begin();
  double total = block > 0 ? census.running[block - 1] : 0;
  i64 region = std::min(block * kCensusBlock, copy.regions - 1);
  while (region + 1 < copy.regions && (total += weigh(region)) < target) {
    ++region;
  }
  return region;
}

bool can_own(const Copy& copy, const Pair& pair) {
  bool uncut = pair.size.is(1);
  return pair.dst.step != 0 && pair.dst.anchor == kAnchorArray && pair.granule == 1 &&
         (uncut || (!copy.reshape && pair.dst.step == 1));
}

}  // namespace

Census take_census(const Copy& copy, Tables tables) {
  Weigher weigh(copy, tables);
  Census census;
  if (!is_ragged(copy)) {
    census.elements = weigh(0) * copy.regions;
    return census;
  }
  for (i64 first = 0; first < copy.regions; first += kCensusBlock) {
    for (i64 r = first; r < std::min(first + kCensusBlock, copy.regions); ++r) {
      census.elements += weigh(r);
    }
    census.running.push_back(census.elements);
  }
  return census;
}

std::optional<Partition> partition(const Copy& copy, Tables tables,
                                   const Census& census, int parts) {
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

  Weigher weigh(copy, tables);
  Placer placer(copy, tables);
  std::vector<std::vector<i64>> samples(candidates.size());
  for (int s = 0; s < kSamples; ++s) {
    // Multiples of the golden ratio spread evenly and match no period of the input.
    double jitter = std::fmod((s + 1) * 0.6180339887498949, 1.0);
    if (placer.place(region_at(copy, weigh, census, (s + jitter) / kSamples)) >=
        Placer::kEmpty) {
      continue;
    }
    for (size_t c = 0; c < candidates.size(); ++c) {
      const Box& box = placer.box();
      samples[c].push_back(box.dst[candidates[c]] +
                           i64(jitter * box.count[candidates[c]]));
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
