// Exact overlap tests for batches, on a bitmap over the axes that vary. The axes that
// do not vary are the same for all regions, so a paged pool costs one bit a slot.
#pragma once

#include <functional>

#include "plan/task.h"

namespace tcopy::cpu {

class Footprints final : public Survey {
 public:
  explicit Footprints(std::function<Tables()> read) : read_(std::move(read)) {}

  Tables tables() override { return read_(); }
  std::optional<i64> elements_if_apart(const Copy& copy, Axis Pair::* side) override;
  bool reads_meet_writes(const Copy& copy) override;

 private:
  std::function<Tables()> read_;
};

}  // namespace tcopy::cpu
