// Evaluation, as far as it is the same on every device: from arrays to a Job.
#pragma once

#include "backends/tables.h"

namespace tcopy {

// A primitive's inputs are those of its roles, the items of a list, and the tables.
struct Inputs {
  const std::vector<mx::array>& all;
  int source, target, fill;  // among the first, or -1
  int item_count;
};

void evaluate(const Operation& operation, const Inputs& inputs, mx::array& out,
              mx::Stream stream, const Backend& backend);

}  // namespace tcopy
