// Splits a copy in two at a row-major array between the sides: the stage. A read is
// the first half alone; `transform` runs between the halves; and an overlapping
// self-copy parks its source there.
#pragma once

#include "plan/request.h"

namespace tcopy {

// Both copies come with the stage unbound, as bind() expects.
struct Staged {
  Copy gather;   // source to stage
  Copy scatter;  // stage to destination, within the bounds of both sides
  Dims shape;
};

// The stage is [levels..., n, *source region], with zeros where a region is clipped
// or skipped. A `mirror` stage has the source's own shape instead, with each region
// in its place, which suits sizes that the host does not know.
Staged stage_regions(const Request& request, const Copy& copy, Type type, bool mirror);

// The stage holds only what clipping keeps: [regions, most kept on each source axis].
// `most` gives that count for each pair.
Staged stage_kept(const Copy& copy, const Dims& most);

}  // namespace tcopy
