// A Request relates two frames, dst and src, and a stage (stage.h) is a third. An
// operation moves the regions from any one frame to another:
//
//   copy: src -> dst      read: src -> stage      transform: src -> stage, stage -> dst
//
// and its gradient is the same with `from` and `to` exchanged.
#pragma once

#include "plan/request.h"

namespace tcopy {

enum Frame { kDst, kSrc, kStage, kFrameCount };

struct Route {
  Frame from = kSrc;
  Frame to = kDst;
  bool mirror = false;  // as in stage_regions()
  bool operator==(const Route&) const = default;
};

// A request along a route, for particular shapes.
struct Prepared {
  Copy copy;
  Dims levels;
  Dims shape;  // of the result
};

// Raises for all that the shapes and the host values show to be wrong.
Prepared prepare(const Request& request, Route route, const Shapes& shapes,
                 Type result_type);

}  // namespace tcopy
