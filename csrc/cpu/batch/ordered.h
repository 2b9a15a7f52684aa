// Copies whose order matters. Each skips faulty regions, and returns the first.
#pragma once

#include "cpu/batch/bitmap.h"
#include "cpu/nest/region.h"

namespace tcopy::cpu {

// A step that slides. It goes tile by tile, away from the overlap.
std::optional<Fault> run_sliding(const Work& work);

// An Order::kLastOnly. `taken` is empty, with a bit for each cell of ownership_grid().
Grid ownership_grid(const Copy& copy);
std::optional<Fault> run_last_only(const Work& work, Bitmap& taken);

}  // namespace tcopy::cpu
