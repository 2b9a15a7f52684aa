// The bounds rule for one axis of one region. Every device runs this text, so it is
// written in the subset that gpu/kernels/README.md describes. Hosts include basics.h.
//
// A cut is one run of positions. Where an axis wraps, it falls into a piece for each
// lap that the region makes, and the laps are an axis of the batch (copy.h).

// A 64-bit integer of either sign, so that uint64 values stay exact.
struct Number {
  i64 bits;
  bool is_unsigned;
};

// One side of an axis. A step of 0 marks a side that has no such axis.
struct Edge {
  Number origin;
  i64 step;
  i64 extent;
  i64 lap = -1;  // where the axis wraps
};

// The positions k in [first, first + count) of a region.
struct Span {
  i64 first;
  i64 count;
};

enum Verdict {
  kFits,
  kSrcOutside,
  kDstOutside,
  kSrcMisaligned,
  kDstMisaligned,
  kSizeMisaligned,
};

TC_FN bool names_src(Verdict verdict) {
  return verdict == kSrcOutside || verdict == kSrcMisaligned;
}

// What is left of a region on one axis, counted in granules.
struct Cut {
  Span span;
  i64 src_start;
  i64 dst_start;
  Verdict verdict;
};

TC_FN bool is_negative(Number n) {
  return !n.is_unsigned && n.bits < 0;
}

TC_FN i64 modulo(Number n, i64 divisor) {
  return is_negative(n) ? divisor - 1 - i64(~u64(n.bits) % u64(divisor))
                        : i64(u64(n.bits) % u64(divisor));
}

// Moves a wrapping region so that its piece of that lap lies over the axis.
TC_FN Edge on_lap(Edge edge) {
  if (edge.lap >= 0 && edge.extent > 0) {
    edge.origin.bits = modulo(edge.origin, edge.extent) -
                       (edge.step > 0 ? edge.lap : -edge.lap) * edge.extent;
    edge.origin.is_unsigned = false;
  }
  return edge;
}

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
  if (edge.step == 0 || (edge.lap >= 0 && edge.extent > 0)) {
    return true;
  }
  Span origins = fitting_origins(edge.step, edge.extent, size);
  return (edge.origin.bits >= 0 || !edge.origin.is_unsigned) &&
         u64(edge.origin.bits) - u64(origins.first) < u64(origins.count);
}

TC_FN i64 index_at(Edge edge, i64 k) {
  return i64(u64(edge.origin.bits) + u64(k) * u64(edge.step));
}

// The span is empty unless the verdict is kFits.
TC_FN Cut cut_axis(Edge src, Edge dst, Number wanted, i64 granule, bool clip) {
  Cut cut = {{0, 0}, 0, 0, kFits};
  bool negative = is_negative(wanted);
  i64 size = negative ? 0 : wanted.bits < 0 ? i64(~u64(0) >> 1) : wanted.bits;
  src = on_lap(src);
  dst = on_lap(dst);
  Span a = inside(src, size);
  Span b = inside(dst, size);
  if (granule > 1 && modulo(src.origin, granule) != 0) {
    cut.verdict = kSrcMisaligned;
  } else if (granule > 1 && modulo(dst.origin, granule) != 0) {
    cut.verdict = kDstMisaligned;
  } else if (granule > 1 && !negative && modulo(wanted, granule) != 0) {
    cut.verdict = kSizeMisaligned;
  } else if (!clip && ((negative && src.step != 0) || !fits(src, size))) {
    cut.verdict = kSrcOutside;
  } else if (!clip && (negative || !fits(dst, size))) {
    cut.verdict = kDstOutside;
  }
  i64 first = a.first > b.first ? a.first : b.first;
  i64 a_end = a.first + a.count;
  i64 b_end = b.first + b.count;
  i64 end = a_end < b_end ? a_end : b_end;
  if (cut.verdict != kFits || end <= first) {
    return cut;
  }
  cut.span.first = first;
  cut.span.count = end - first;
  cut.src_start = index_at(src, first);
  cut.dst_start = index_at(dst, first);
  if (granule > 1) {
    cut.span.first /= granule;
    cut.span.count /= granule;
    cut.src_start /= granule;
    cut.dst_start /= granule;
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
