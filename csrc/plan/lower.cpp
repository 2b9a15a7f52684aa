// A Walk maps positions 0, 1, 2... to offsets through an index in mixed radix. Two
// walks become common loops like this:
//
//   1. Trim the digits that do not change. Two untiled walks are one loop.
//   2. Both walks repeat, shifted, after a common period. Where that fits twice, it
//      becomes an outer loop, with a head before it and a tail after it.
//   3. Otherwise cut where the coarser walk changes its outermost digit, which lets
//      step 1 drop that digit.
//
// A fold is one more digit, outside the others: it changes from one piece to the next.
//
// Paired axes are lowered one inside the other. A reshape is a single pair of walks,
// whose digits are the axes of the two regions, so extents need not divide.

#include "plan/lower.h"

#include <numeric>

namespace tcopy {
namespace {

struct Walk {
  i64 offset = 0;
  i64 index = 0;
  i64 step = 1;
  i64 stride = 0;  // of the outermost digit
  Boundary fold = kRaise;
  i64 extent = 0;                           // where it folds
  Inline<Fragment, kMaxPairs> fragments{};  // innermost first

  bool folds() const { return fold >= kWrap; }
  bool is_linear() const { return !folds() && fragments.empty(); }
  i64 radix() const {
    i64 size = 1;
    for (const Fragment& digit : fragments) {
      size *= digit.extent;
    }
    return size;
  }
  // Positions after which only the outermost digit has changed.
  i64 period() const {
    const i64 indices = folds() ? period_of(fold, extent) : radix();
    return fold == kEdge ? kMaxInt : indices / std::gcd(indices, step);
  }
  i64 shift(i64 periods) const {
    return folds() ? 0 : periods * step / radix() * stride;
  }
  // Positions until the outermost digit changes.
  i64 run() const {
    if (folds()) {
      return piece_at(fold, extent, index, step, kMaxInt).count;
    }
    i64 within = index % radix();
    return (step > 0 ? radix() - 1 - within : within) / std::abs(step) + 1;
  }
  Walk after(i64 positions) const {
    Walk walk = *this;
    walk.index += positions * step;
    return walk;
  }

  void trim(i64 count) {
    if (folds()) {
      const Piece piece = piece_at(fold, extent, index, step, count);
      if (piece.count < count) {
        return;
      }
      index = piece.index, step = piece.pace, fold = kRaise;
    }
    if (count == 1) {
      step = 0;
    }
    while (!fragments.empty()) {
      if (Fragment inner = fragments[0]; step % inner.extent == 0) {
        offset += index % inner.extent * inner.stride;
        index /= inner.extent;
        step /= inner.extent;
        fragments.erase(0);
      } else if (run() >= count) {
        offset += index / radix() * stride;
        index %= radix();
        stride = fragments.back().stride;
        fragments.pop_back();
      } else {
        break;
      }
    }
  }
};

// A moving pair is lowered for a region that lies inside its axes.
Walk walk_of(const Axis& axis, i64 start, bool is_moving) {
  Walk walk;  // braces would clear all the room for fragments
  walk.index = start;
  walk.step = axis.pace();
  walk.stride = axis.stride;
  walk.fold = is_moving ? kRaise : axis.fold();
  walk.extent = axis.extent;
  if (is_moving && axis.folds()) {
    walk.step = std::clamp(walk.step, -axis.extent, axis.extent);
  }
  for (const Fragment& digit : axis.fragments) {
    walk.fragments.push_back(digit);
  }
  return walk;
}

// One side of a reshape, as rows that are each one walk. There is a single row unless
// the region cuts through fragments.
class Rows {
 public:
  Rows(const Copy& copy, const Box& box, Axis Pair::* side, const i64* starts,
       const Motion& motion)
      : copy_(copy), box_(box), side_(side), starts_(starts), motion_(motion) {
    Inline<Fragment, kMaxPairs> digits;
    bool open = true;
    for (int p = copy.pairs.size() - 1; p >= 0; --p) {
      const Axis& axis = copy.pairs[p].*side;
      i64 count = box.count[p];
      if (!axis.present()) {
        continue;
      }
      if (count == 1) {
        row_.offset += axis.offset_of(starts[p]);
        continue;
      }
      Walk walk = walk_of(axis, starts[p], motion.moves(p));
      walk.trim(count);
      i64 radix = walk.radix();
      bool regular =
          !walk.folds() && (radix == 1 || (walk.step == 1 && walk.index % radix == 0 &&
                                           count % radix == 0));
      if (open && regular) {
        row_.offset += walk.offset + walk.index / radix * walk.stride;
        walk.fragments.push_back({count / radix, walk.step * walk.stride});
        for (const Fragment& digit : walk.fragments) {
          append(digits, digit);
        }
        length_ *= count;
      } else if (open && length_ == 1) {
        walk.offset += row_.offset;
        row_ = walk;
        length_ = count;
        open = false;
      } else {
        outer_.push_back(p);
        open = false;
      }
    }
    if (!digits.empty()) {
      row_.stride = digits.back().stride;
      digits.pop_back();
      row_.fragments = digits;
    }
  }

  i64 left_in_row(i64 rank) const { return length_ - rank % length_; }

  Walk from(i64 rank) const {
    Walk walk = row_.after(rank % length_);
    rank /= length_;
    for (int p : outer_) {
      const Axis& axis = copy_.pairs[p].*side_;
      const i64 index = starts_[p] + rank % box_.count[p] * axis.pace();
      walk.offset += axis.offset_of(motion_.moves(p) ? index : axis.index_of(index));
      rank /= box_.count[p];
    }
    return walk;
  }

 private:
  static void append(Inline<Fragment, kMaxPairs>& digits, Fragment digit) {
    if (!digits.empty() &&
        digits.back().extent * digits.back().stride == digit.stride) {
      digits.back().extent *= digit.extent;
    } else if (digit.extent > 1) {
      digits.push_back(digit);
    }
  }

  const Copy& copy_;
  const Box& box_;
  Axis Pair::* side_;
  const i64* starts_;
  const Motion& motion_;
  Inline<int, kMaxPairs> outer_;  // innermost first
  Walk row_;
  i64 length_ = 1;
};

class Lowering {
 public:
  Lowering(const Copy& copy, const Box& box, const NestSink& sink, const Motion& motion)
      : copy_(copy), box_(box), sink_(sink), motion_(motion) {}

  void run(i64 begin, i64 end) {
    if (!copy_.reshape) {
      descend(0);
      return;
    }
    Rows src(copy_, box_, &Pair::src, box_.src, motion_),
        dst(copy_, box_, &Pair::dst, box_.dst, motion_);
    end = std::min(end, element_count(copy_, box_));
    for (i64 rank = begin, count; rank < end; rank += count) {
      count = std::min({end - rank, src.left_in_row(rank), dst.left_in_row(rank)});
      if (!split(src.from(rank), dst.from(rank), count, copy_.pairs.size())) {
        return;
      }
    }
  }

 private:
  bool descend(int p) {
    if (p >= std::ssize(copy_.pairs)) {
      return sink_(nest_);
    }
    const Pair& pair = copy_.pairs[p];
    const bool moves = motion_.moves(p);
    return split(walk_of(pair.src, box_.src[p], moves),
                 walk_of(pair.dst, box_.dst[p], moves), box_.count[p], p);
  }

  bool split(Walk a, Walk b, i64 count, int p) {
    a.trim(count);
    b.trim(count);
    if (a.is_linear() && b.is_linear()) {
      return emit(a, b, count, p);
    }
    bool a_is_coarser = a.folds() || b.is_linear() ||
                        (!b.folds() && !a.is_linear() &&
                         a.radix() / std::abs(a.step) >= b.radix() / std::abs(b.step));
    const Walk& coarse = a_is_coarser ? a : b;
    auto part = [&](i64 from, i64 length) {
      return length == 0 || split(a.after(from), b.after(from), length, p);
    };

    i64 period =
        capped_product(a.period() / std::gcd(a.period(), b.period()), b.period());
    i64 head = std::min(count, coarse.run() % coarse.period());
    if (i64 repeats = (count - head) / period; repeats >= 2) {
      if (!part(0, head)) {
        return false;
      }
      nest_.loops.push_back({repeats, a.shift(period), b.shift(period)});
      bool more = part(head, period);
      nest_.loops.pop_back();
      i64 done = head + repeats * period;
      return more && part(done, count - done);
    }
    for (i64 done = 0, length; done < count; done += length) {
      length = std::min(count - done, coarse.after(done).run());
      if (!part(done, length)) {
        return false;
      }
    }
    return true;
  }

  bool emit(const Walk& a, const Walk& b, i64 count, int p) {
    i64 src_offset = a.offset + a.index * a.stride;
    i64 dst_offset = b.offset + b.index * b.stride;
    int depth = nest_.loops.size();
    nest_.src_offset += src_offset;
    nest_.dst_offset += dst_offset;
    if (count > 1) {
      bool variable = std::ranges::count(motion_.resized, p);
      nest_.loops.push_back(
          {count, a.step * a.stride, b.step * b.stride, variable ? p : -1});
    }
    bool more = descend(p + 1);
    nest_.loops.truncate(depth);
    nest_.src_offset -= src_offset;
    nest_.dst_offset -= dst_offset;
    return more;
  }

  const Copy& copy_;
  const Box& box_;
  const NestSink& sink_;
  const Motion& motion_;
  Nest nest_{.src_offset = copy_.src.offset, .dst_offset = copy_.dst.offset};
};

}  // namespace

void lower(const Copy& copy, const Box& box, const NestSink& sink, i64 begin, i64 end) {
  Lowering(copy, box, sink, Motion()).run(begin, end);
}

std::optional<Nest> lone_nest(const Copy& copy, Tables tables) {
  Placer placer(copy, tables);
  return placer.place(0) < Placer::kEmpty ? shared_nest(placer.copy(), placer.box(), {})
                                          : std::nullopt;
}

void Motion::resize(int pair) {
  for (auto* pairs : {&moving, &resized}) {
    if (!std::ranges::count(*pairs, pair)) {
      pairs->push_back(pair);
    }
  }
}

Motion motion_of(const Copy& copy) {
  Motion motion;
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    const Pair& pair = copy.pairs[p];
    if (pair.varies()) {
      motion.moving.push_back(p);
      if (pair.size.varies() || (!copy.reshape && pair.size.number > pair.granule &&
                                 (pair.may_cut() || pair.bends()))) {
        motion.resized.push_back(p);
      }
    }
  }
  return motion;
}

std::optional<Nest> shared_nest(const Copy& copy, const Box& fixed,
                                const Motion& motion) {
  std::optional<Nest> nest = shared_loops(copy, fixed, motion);
  if (nest) {
    simplify(*nest);
  }
  return nest;
}

std::optional<Nest> shared_loops(const Copy& copy, const Box& fixed,
                                 const Motion& motion) {
  Box box;
  std::copy_n(fixed.count, copy.pairs.size(), box.count);
  std::copy_n(fixed.src, copy.pairs.size(), box.src);
  std::copy_n(fixed.dst, copy.pairs.size(), box.dst);
  for (int p : motion.moving) {
    const Pair& pair = copy.pairs[p];
    box.count[p] = std::max<i64>(pair.bound(), 1);
    box.src[p] = box.dst[p] = 0;
    if (box.count[p] > 1 &&
        !(pair.src.fragments.empty() && pair.dst.fragments.empty())) {
      return std::nullopt;
    }
  }
  struct {
    std::optional<Nest> nest;
    int seen = 0;
  } found;
  NestSink sink = [&found](const Nest& nest) {
    found.nest = nest;
    return ++found.seen == 1;
  };
  Lowering(copy, box, sink, motion).run(0, kMaxInt);
  return found.seen == 1 ? found.nest : std::nullopt;
}

}  // namespace tcopy
