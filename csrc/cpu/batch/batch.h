// Runs all regions of a copy whose sides do not overlap.
#pragma once

#include "cpu/batch/scanner.h"
#include "cpu/nest/region.h"

namespace tcopy::cpu {

// Skips faulty regions, and returns the first.
std::optional<Fault> run_regions(const Work& work);

// What all regions share: one nest and its pipeline, where the layouts allow that.
class BatchPlan {
 public:
  BatchPlan(const Work& work, const Mode& mode, const Box& fixed, const Motion& motion);

  bool is_shared() const { return pipeline_.has_value(); }
  // The scanner's first `count` regions, which are ordinary. Needs is_shared().
  void move(const Scanner& scanner, i64 count) const;
  // Any one region. `copier` runs it where there is no shared nest.
  void move(const Box& box, RegionCopier& copier, int threads) const;

 private:
  const Work& work_;
  Motion motion_;
  const char* src_ = nullptr;
  char* dst_ = nullptr;
  Dims full_counts_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace tcopy::cpu
