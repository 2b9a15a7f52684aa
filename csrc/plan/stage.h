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

// Where a source axis's elements lie in the stage.
struct StageAxis {
  Anchor anchor = kAnchorRegion;
  i64 most = kMaxInt;  // that any region asks for, or with kAnchorKept keeps
  bool operator==(const StageAxis&) const = default;
};

struct Staging {
  std::vector<StageAxis> axes{};  // empty where all are as asked
  bool shared = false;            // regions of one source item share a slot
  bool operator==(const Staging&) const = default;
};

// The stage is [levels..., slots, *source region], with zeros where nothing is kept.
Staged stage_regions(const Request& request, const Copy& copy, Type type,
                     const Staging& staging);

// The stage holds only what clipping keeps: [regions, most kept on each source axis].
// `most` gives that count for each pair.
Staged stage_kept(const Copy& copy, const Dims& most);

}  // namespace tcopy
