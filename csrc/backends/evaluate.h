// Evaluation, as far as it is the same on every device: from arrays to a Job.
#pragma once

#include "backends/tables.h"

namespace tcopy {

// `source` and `target` index `inputs`, or are -1. The tables come last.
void evaluate(const Operation& operation, const std::vector<mx::array>& inputs,
              int source, int target, mx::array& out, mx::Stream stream,
              const Backend& backend);

}  // namespace tcopy
