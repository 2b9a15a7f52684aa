// The bounds rule for one axis of one region. Every device runs this text, after
// fold.h.

// One side of an axis. A step of 0 marks a side that has no such axis.
struct Edge {
  Number origin;
  i64 step;
  i64 extent;
  Boundary boundary = kRaise;
  bool has_bad_step = false;
};

// With a step from a table.
TC_FN Edge stepped(Edge edge, Number step) {
  edge.has_bad_step = step.bits == 0 || (step.is_unsigned && step.bits < 0);
  edge.step = edge.has_bad_step ? 1 : step.bits;
  return edge;
}

// The positions k in [first, first + count) of a region.
struct Span {
  i64 first;
  i64 count;
};

enum Verdict {
  kFits,
  // Clipping on another axis excuses these two, if it drops the whole region.
  kSrcOutside,
  kDstOutside,
  kSrcMisaligned,
  kDstMisaligned,
  kSizeMisaligned,
  kSrcBadStep,
  kDstBadStep,
};

TC_FN bool names_src(Verdict verdict) {
  return verdict == kSrcOutside || verdict == kSrcMisaligned || verdict == kSrcBadStep;
}

// The indices start + k * pace of one side. They fold as the region's own do, but are
// small; and a lone one is folded already.
struct Track {
  i64 start;
  i64 pace;
};

// What is left of a region on one axis, counted in granules.
struct Cut {
  Span span;
  Track src;
  Track dst;
  Verdict verdict;
  bool is_dropped;  // by clipping, all of it
};

// The k in [0, size) for which 0 <= origin + k * step < extent. Distances are
// unsigned, so nothing overflows.
TC_FN Span inside(Edge edge, i64 size) {
  Span none = {0, 0};
  if (edge.step == 0) {
    Span all = {0, size};
    return all;
  }
  bool forward = edge.step > 0;
  u64 origin = u64(edge.origin.bits);
  u64 extent = u64(edge.extent);
  bool below = is_negative(edge.origin);
  bool above = !below && origin >= extent;
  if (forward ? above : below) {
    return none;
  }
  u64 pace = forward ? u64(edge.step) : u64(0) - u64(edge.step);
  u64 first = 0;
  u64 depth = forward ? origin : extent - 1 - origin;  // from the entry end
  if (below || above) {
    u64 gap = u64(0) - depth;
    first = (gap - 1) / pace + 1;
    depth = first * pace - gap;
  }
  if (depth >= extent || first >= u64(size)) {
    return none;
  }
  u64 room = pace == 1 ? extent - depth : (extent - 1 - depth) / pace + 1;
  u64 wanted = u64(size) - first;
  Span span = {i64(first), i64(room < wanted ? room : wanted)};
  return span;
}

TC_FN Span unclipped(Edge edge, i64 size) {
  edge.step = edge.boundary == kClip ? edge.step : 0;
  return inside(edge, size);
}

// The origins at which a whole region fits. An empty one does from 0 to the end of the
// axis, and going backwards at -1 too.
TC_FN Span fitting_origins(i64 step, i64 extent, i64 size) {
  Span span = {0, 0};
  u64 pace = step > 0 ? u64(step) : u64(0) - u64(step);
  if (size == 0) {
    span.first = step < 0 ? -1 : 0;
    span.count = extent + 1 - span.first;
  } else if (size <= extent && (pace == 1 || u64(size - 1) <= u64(extent - 1) / pace)) {
    span.count = extent - i64(u64(size - 1) * pace);
    span.first = step < 0 ? extent - span.count : 0;
  }
  return span;
}

TC_FN bool fits(Edge edge, i64 size) {
  Span origins = fitting_origins(edge.step, edge.extent, size);
  return (edge.origin.bits >= 0 || !edge.origin.is_unsigned) &&
         u64(edge.origin.bits) - u64(origins.first) < u64(origins.count);
}

TC_FN i64 index_at(Edge edge, i64 k) {
  return i64(u64(edge.origin.bits) + u64(k) * u64(edge.step));
}

// The step of least size that a periodic fold cannot tell from the edge's own.
TC_FN i64 least_step(Edge edge) {
  if (edge.step == 1 || (edge.step == -1 && edge.extent > 1)) {
    return edge.step;
  }
  Number step = {edge.step, false};
  i64 period = period_of(edge.boundary, edge.extent);
  i64 pace = modulo(step, period);
  return pace == 0 ? period : pace > period / 2 ? pace - period : pace;
}

// The positions that a wrapping region takes to come back to its origin.
TC_FN i64 lap_length(Edge edge) {
  i64 divisor = edge.extent;
  i64 pace = least_step(edge);
  for (i64 rest = pace < 0 ? -pace : pace; rest > 0;) {
    if (rest == 1) {
      return edge.extent;
    }
    i64 next = divisor % rest;
    divisor = rest;
    rest = next;
  }
  return edge.extent / divisor;
}

// `kept`, without what the last lap of this side overwrites.
TC_FN Span last_lap(Edge edge, Span kept) {
  if (edge.boundary == kLastLap && edge.extent > 0 && kept.count > 1) {
    i64 lap = lap_length(edge);
    kept.first += kept.count > lap ? kept.count - lap : 0;
    kept.count = kept.count > lap ? lap : kept.count;
  }
  return kept;
}

// Whether a side takes the positions that clipping has `kept`, `moved` of them in all.
TC_FN bool takes(Edge edge, Span kept, i64 moved) {
  if (edge.step == 0 || edge.boundary == kClip) {
    return true;
  }
  if (edge.boundary >= kWrap) {
    return moved == 0 || (edge.extent > 0 && moved <= kLongestFold);
  }
  if (kept.first == 0) {
    return fits(edge, kept.count);
  }
  Span held = inside(edge, kept.first + kept.count);
  return held.first <= kept.first && held.first + held.count == kept.first + kept.count;
}

// A step past the axis's extent clamps like any other, so the track takes that one. It
// is hung from an index inside the axis, or else from the first that lies beyond.
TC_FN Track clamped_track(Edge edge, Span kept) {
  bool forward = edge.step > 0;
  u64 pace = forward ? u64(edge.step) : u64(0) - u64(edge.step);
  Span held = inside(edge, kept.first + kept.count);
  i64 k = held.first > kept.first ? held.first : kept.first;
  i64 index = index_at(edge, k);
  i64 least = pace < u64(edge.extent) ? i64(pace) : edge.extent;
  if (k >= held.first + held.count) {
    bool below = is_negative(edge.origin);
    bool before = forward ? below : !below && u64(edge.origin.bits) >= u64(edge.extent);
    u64 gap = u64(edge.origin.bits) - u64(forward ? 0 : edge.extent - 1);
    u64 entry = before ? ((forward ? u64(0) - gap : gap) - 1) / pace + 1 : 0;
    u64 end = u64(kept.first + kept.count);
    k = entry < u64(kept.first) ? kept.first : i64(entry < end ? entry : end);
    index = forward ? edge.extent : -1;
    least = edge.extent + 1;
  }
  Track track = {0, forward ? least : -least};
  track.start = index - (k - kept.first) * track.pace;
  return track;
}

TC_FN Track track_of(Edge edge, Span kept) {
  Track track = {index_at(edge, kept.first), edge.step};
  if (edge.boundary < kWrap) {
    return track;
  }
  if (edge.boundary == kEdge) {
    track = clamped_track(edge, kept);
  } else {
    i64 period = period_of(edge.boundary, edge.extent);
    track.pace = least_step(edge);
    track.start = modulo(edge.origin, period);
    if (kept.first > 0 && track.pace != period) {
      Number moved = {track.start + kept.first % period * track.pace, false};
      track.start = modulo(moved, period);
    }
  }
  Number start = {track.start, false};
  track.start =
      kept.count == 1 ? folded(edge.boundary, edge.extent, start) : start.bits;
  return track;
}

// Whether a side holds `size` > 0 neighbouring positions, as most do.
TC_FN bool holds_run(Edge edge, i64 size) {
  return edge.step == 0 ||
         (edge.step == 1 && !edge.has_bad_step && size <= edge.extent &&
          u64(edge.origin.bits) <= u64(edge.extent - size));
}

// The span is empty unless the verdict is kFits, and ends after `room` granules.
TC_FN Cut cut_axis(Edge src, Edge dst, Number wanted, i64 granule, i64 room) {
  Cut cut = {{0, 0}, {0, src.step}, {0, dst.step}, kFits, false};
  if (granule == 1 && wanted.bits > 0 && holds_run(src, wanted.bits) &&
      holds_run(dst, wanted.bits)) {
    cut.span.count = wanted.bits < room ? wanted.bits : room;
    cut.src.start = src.origin.bits;
    cut.dst.start = dst.origin.bits;
    return cut;
  }
  bool negative = is_negative(wanted);
  Span kept = {0, negative ? 0 : wanted.bits < 0 ? i64(~u64(0) >> 1) : wanted.bits};
  if (src.boundary == kClip || dst.boundary == kClip) {
    Span a = unclipped(src, kept.count);
    Span b = unclipped(dst, kept.count);
    i64 a_end = a.first + a.count;
    i64 b_end = b.first + b.count;
    kept.first = a.first > b.first ? a.first : b.first;
    kept.count = (a_end < b_end ? a_end : b_end) - kept.first;
    cut.is_dropped = kept.count <= 0;
  }
  Span moved = last_lap(src, last_lap(dst, kept));
  // The last lap of a size beyond int64 would be taken from the wrong place.
  bool is_endless = wanted.is_unsigned && wanted.bits < 0 && moved.count < kept.count &&
                    kept.first + kept.count == i64(~u64(0) >> 1);
  if (src.has_bad_step || dst.has_bad_step) {
    cut.verdict = src.has_bad_step ? kSrcBadStep : kDstBadStep;
  } else if (granule > 1 && modulo(src.origin, granule) != 0) {
    cut.verdict = kSrcMisaligned;
  } else if (granule > 1 && modulo(dst.origin, granule) != 0) {
    cut.verdict = kDstMisaligned;
  } else if (granule > 1 && !negative && modulo(wanted, granule) != 0) {
    cut.verdict = kSizeMisaligned;
  } else if (cut.is_dropped) {
    return cut;
  } else if ((negative && src.step != 0) || !takes(src, kept, moved.count)) {
    cut.verdict = kSrcOutside;
  } else if (negative || is_endless || !takes(dst, kept, moved.count)) {
    cut.verdict = dst.step != 0 ? kDstOutside : kSrcOutside;
  }
  if (moved.count > room && moved.count / granule > room) {
    moved.count = room * granule;
  }
  if (cut.verdict != kFits || moved.count == 0) {
    return cut;
  }
  cut.span = moved;
  cut.src = track_of(src, moved);
  cut.dst = track_of(dst, moved);
  if (granule > 1) {
    cut.span.first /= granule;
    cut.span.count /= granule;
    cut.src.start /= granule;
    cut.dst.start /= granule;
  }
  return cut;
}

// Where a side's addresses count from. Staging buffers use the last two.
enum Anchor {
  kAnchorArray,   // index 0 of the array
  kAnchorRegion,  // the region's origin
  kAnchorKept,    // the first element that clipping keeps
};

TC_FN i64 anchored(Anchor anchor, i64 array_index, i64 first) {
  return anchor == kAnchorArray ? array_index : anchor == kAnchorRegion ? first : 0;
}

TC_FN i64 anchored_pace(Anchor anchor, i64 step) {
  return anchor == kAnchorArray ? step : 1;
}
