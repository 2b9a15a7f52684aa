// Moves the placed regions of a batch.
#pragma once

#include "cpu/batch/pieces.h"
#include "cpu/batch/scanner.h"

namespace tcopy::cpu {

// What all regions share: one nest and its pipeline, where the layouts allow that.
class BatchPlan {
 public:
  BatchPlan(const Work& work, const Mode& mode, const Box& fixed, const Motion& motion,
            int owned = -1);

  bool is_shared() const { return pipeline_.has_value(); }
  const Motion& motion() const { return motion_; }
  const Axis* ring() const { return ring_.axis; }
  // These need is_shared(). The scanner's first `count` regions, which are ordinary; at
  // least one.
  void move(const Scanner& scanner, i64 count) const;
  // Any one region of a copy that does not bend.
  void move(const Box& box, int threads) const;

 private:
  void move_around_ring(const Scanner& scanner, i64 count) const;

  const Work& work_;
  Motion motion_;
  Ring ring_;
  const char* src_ = nullptr;
  char* dst_ = nullptr;
  Dims full_counts_;
  std::optional<Pipeline> pipeline_;
  // Where regions are columns, a strip of them goes a few rows at a time.
  Loop rows_{};
  std::optional<Pipeline> row_pipeline_;
};

// For one thread: moves any region that its Placer has placed, in the cheapest way.
class Mover {
 public:
  Mover(const Work& work, const Mode& mode, const BatchPlan& plan,
        const Placer& placer);

  void move(const Box& box, int threads);
  // Regions may wait to be moved together, until this is called.
  void flush() {
    if (pieces_) {
      pieces_->flush();
    }
  }
  RegionCopier& copier() { return copier_; }

 private:
  const Work placed_;
  const BatchPlan& plan_;
  const bool bends_;
  RegionCopier copier_;
  std::unique_ptr<Pieces> pieces_;
};

}  // namespace tcopy::cpu
