// How the indices of a region map onto an axis. Every device runs this text, so it is
// written in the subset that gpu/kernels/README.md describes. Hosts include basics.h.

// What an index outside an axis means. From kWrap on, the axis *folds* it back inside.
enum Boundary {
  kRaise,
  kClip,
  kWrap,
  kLastLap,  // kWrap, without the positions whose place a later one takes
  kEdge,
  kReflect,
  kSymmetric,
};

// The most that a folding axis, or a region on it, holds. So no index overflows.
enum { kLongestFold = 0x7fffffff };

// A 64-bit integer of either sign, so that uint64 values stay exact.
struct Number {
  i64 bits;
  bool is_unsigned;
};

TC_FN bool is_negative(Number n) {
  return !n.is_unsigned && n.bits < 0;
}

// Most values lie within a period of the range, and are spared the division.
TC_FN i64 modulo(Number n, i64 divisor) {
  u64 distance = is_negative(n) ? ~u64(n.bits) : u64(n.bits);
  distance -= distance >= u64(divisor) ? u64(divisor) : 0;
  if (distance >= u64(divisor)) {
    distance %= u64(divisor);
  }
  return is_negative(n) ? divisor - 1 - i64(distance) : i64(distance);
}

// After how many indices a fold other than kEdge repeats.
TC_FN i64 period_of(Boundary boundary, i64 extent) {
  return boundary == kSymmetric               ? 2 * extent
         : boundary == kReflect && extent > 1 ? 2 * extent - 2
                                              : extent;
}

TC_FN i64 folded(Boundary boundary, i64 extent, Number index) {
  if (boundary < kWrap || u64(index.bits) < u64(extent)) {
    return index.bits;
  }
  if (boundary == kEdge) {
    return is_negative(index) ? 0 : extent - 1;
  }
  i64 period = period_of(boundary, extent);
  i64 phase = modulo(index, period);
  return phase < extent ? phase : period - phase - (boundary == kSymmetric ? 1 : 0);
}

// The indices index + k * pace for k in [0, count), all inside an axis.
struct Piece {
  i64 index;
  i64 pace;
  i64 count;
};

// Law: the piece is how the first of `count` indices fold, from `start` by `pace`.
// Those two come from a Cut (cut.h).
TC_FN Piece piece_at(Boundary boundary, i64 extent, i64 start, i64 pace, i64 count) {
  Piece piece = {start, pace, count};
  if (boundary < kWrap) {
    return piece;
  }
  Number phase = {start, false};
  i64 period = period_of(boundary, extent);
  i64 low = 0;  // the phases that run in a line
  i64 high = extent - 1;
  phase.bits = boundary == kEdge ? start : modulo(phase, period);
  piece.index = folded(boundary, extent, phase);
  if (boundary == kEdge && piece.index != start) {
    piece.pace = 0;
    low = extent;
    high = -1;
    if ((start < 0) == (pace < 0)) {
      return piece;
    }
  } else if (boundary != kEdge && pace == period) {
    piece.pace = 0;
    return piece;
  } else if (phase.bits >= extent) {
    piece.pace = -pace;
    low = extent;
    high = period - 1;
  }
  i64 room = pace > 0 ? high - phase.bits : phase.bits - low;
  room = pace == 1 || pace == -1 ? room : room / (pace > 0 ? pace : -pace);
  piece.count = room < count ? room + 1 : count;
  return piece;
}
