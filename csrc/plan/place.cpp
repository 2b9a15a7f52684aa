#include "plan/place.h"

#include "plan/message.h"

namespace tcopy {
namespace {

Fault fault_of(i64 region, int pair, Verdict verdict, Edge src, Edge dst, Number size) {
  const Edge& edge = names_src(verdict) ? src : dst;
  return {region, pair, verdict, size, edge.origin, edge.step, edge.extent};
}

bool has_tables(const Pair& pair) {
  auto has = [](const Axis& axis) {
    return axis.origin.kind == Value::kTable || axis.is_uneven();
  };
  return pair.size.varies() || has(pair.src) || has(pair.dst);
}

// Whether what lies outside an axis is an error only for some values in the tables.
bool may_be_excused(const Copy& copy) {
  return std::ranges::any_of(
      copy.pairs, [](const Pair& pair) { return pair.has(kClip) && has_tables(pair); });
}

std::string region_name(const Copy& copy, i64 region) {
  Dims place;
  for (int d = copy.listed; d < std::ssize(copy.batch); ++d) {
    place.push_back(read_value(copy.counter(d), region, {}).bits);
  }
  return place.size() == 1 ? text(place[0]) : text(place);
}

std::string region_text(Number origin, Number size, i64 step) {
  auto exact = [](Number n) { return n.is_unsigned ? __int128(u64(n.bits)) : n.bits; };
  __int128 end = exact(origin) + exact(size);
  if (step == 1 && !is_negative(size) && end <= kMaxInt) {
    return text("[", origin, ", ", i64(end), ")");
  }
  return text("of size ", size, " from ", origin,
              step == 1 ? "" : text(" by step ", step));
}

}  // namespace

Table table_of(const Copy& copy, const Dims& shape, const Dims& strides, Type type,
               bool has_columns) {
  const int rank = copy.batch.size(), levels = copy.listed < 0 ? rank : copy.listed;
  std::vector<Fragment> axes;
  for (int d = 0; d < rank; ++d) {
    const int own = d < levels ? d : d - rank + shape.size() - has_columns;
    const bool moves = (d < levels || own >= levels) && shape[own] != 1;
    axes.push_back({copy.batch[d], moves ? strides[own] : 0});
  }
  return {nullptr, type, axis_of(axes), has_columns ? strides.back() : 0};
}

Error describe(const Copy& copy, const Fault& fault) {
  const Pair& pair = copy.pairs[fault.pair];
  bool on_src = names_src(fault.verdict) ||
                (fault.verdict == kSizeMisaligned && pair.src.present());
  const Axis& axis = on_src ? pair.src : pair.dst;
  const char* side = on_src ? copy.src.name : copy.dst.name;
  std::string message = text("[", copy.function, "] ");
  if (axis.label == kGuardAxis) {
    return {message + "The two sides of an nvfp4 copy must share one global scale.",
            Error::kInvalid};
  }
  if (copy.listed >= 0) {
    message += text("Region ", region_name(copy, fault.region), ": ");
  }
  if (fault.verdict == kSrcBadStep || fault.verdict == kDstBadStep) {
    return {message + text("The ", side, " step on axis ", axis.label,
                           " must not be zero, and must lie below 2**63."),
            Error::kInvalid};
  }
  if (fault.verdict == kSrcOutside || fault.verdict == kDstOutside) {
    const bool folds = axis.boundary >= kWrap && !is_negative(fault.size);
    return {
        message +
            text(side, " region ", region_text(fault.origin, fault.size, fault.step),
                 " does not fit axis ", axis.label, " of size ", fault.extent, ".",
                 !folds              ? ""
                 : fault.extent == 0 ? " An empty axis has nothing to repeat."
                                     : " It may repeat an axis up to size 2**31 - 1."),
        Error::kOutOfBounds};
  }
  bool size = fault.verdict == kSizeMisaligned;
  return {message + text(side, size ? " size " : " origin ",
                         size ? fault.size : fault.origin, " on axis ", axis.label,
                         " must be a multiple of ", pair.granule,
                         ", because the view is packed or quantized."),
          Error::kInvalid};
}

void raise(const Error& error) {
  if (error.kind == Error::kOutOfBounds) {
    throw std::out_of_range(error.message);
  }
  if (error.kind == Error::kInvalid) {
    throw std::invalid_argument(error.message);
  }
  throw std::runtime_error(error.message);
}

i64 element_count(const Copy& copy, const Box& box) {
  i64 count = 1;
  for (size_t p = 0; p < copy.pairs.size(); ++p) {
    if (!copy.reshape || copy.pairs[p].dst.present()) {
      count = capped_product(count, box.count[p]);
    }
  }
  return count;
}

Placer::Placer(const Copy& copy, Tables tables) : copy_(copy), tables_(tables) {
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    const Pair& pair = copy.pairs[p];
    if (!pair.varies()) {
      fixed_ = cut(p, 0, fixed_);
      continue;
    }
    box_.count[p] = box_.src[p] = box_.dst[p] = 0;
    auto is_plain = [](const Axis& axis) {
      return axis.boundary < kWrap && !axis.is_uneven();
    };
    // From 0 on, so that the bits of a large uint64 are never among them.
    auto origins = [&](const Axis& axis) {
      return axis.anchor != kAnchorArray ? Span{0, 0}
             : axis.step == 0
                 ? Span{0, 1}
                 : fitting_origins(axis.step, axis.extent, pair.size.number);
    };
    Varying varying{p};
    if (!is_plain(pair.src) || !is_plain(pair.dst)) {
      own_ = own_ ? std::move(own_) : std::make_unique<Copy>(copy);
    } else if (!pair.size.varies() && pair.size.number > 0 && pair.granule == 1 &&
               pair.size.number <= pair.room) {
      varying = {p, origins(pair.src), origins(pair.dst)};
    }
    varying_.push_back(p);
    details_.push_back(varying);
  }
  fixed_fault_ = fault_;
}

Placer::Grade Placer::cut(int p, i64 region, Grade so_far) {
  const Pair& pair = copy_.pairs[p];
  auto read = [&](Value value) __attribute__((always_inline)) {
    return read_value(value, region, tables_);
  };
  auto edge = [&](const Axis& axis) __attribute__((always_inline)) {
    const Edge plain{read(axis.origin), axis.step,
                     axis.extents.varies() ? read(axis.extents).bits : axis.extent,
                     axis.boundary};
    return axis.steps.varies() ? stepped(plain, read(axis.steps)) : plain;
  };
  const Edge src = edge(pair.src), dst = edge(pair.dst);
  const Number size = read(pair.size);
  const Cut cut = cut_axis(src, dst, size, pair.granule, pair.room);
  if (cut.verdict != kFits) {
    const Grade grade = cut.verdict <= kDstOutside ? Grade::kOutside : Grade::kInvalid;
    if (grade > so_far) {
      fault_ = fault_of(region, p, cut.verdict, src, dst, size);
    }
    return std::max(grade, so_far);
  }
  box_.count[p] = cut.span.count;
  box_.src[p] = anchored(pair.src.anchor, cut.src.start, cut.span.first);
  box_.dst[p] = anchored(pair.dst.anchor, cut.dst.start, cut.span.first);
  auto follow = [&](Axis& axis, Edge edge, Track track) __attribute__((always_inline)) {
    axis.step = track.pace;
    axis.extent =
        axis.folds() && pair.granule > 1 ? edge.extent / pair.granule : edge.extent;
    axis.stride = axis.strides.varies() ? read(axis.strides).bits : axis.stride;
  };
  if (own_) {
    follow(own_->pairs[p].src, src, cut.src);
    follow(own_->pairs[p].dst, dst, cut.dst);
  }
  return std::max(so_far, cut.is_dropped       ? Grade::kDropped
                          : box_.count[p] == 0 ? Grade::kEmpty
                          : box_.count[p] * pair.granule == size.bits
                              ? Grade::kWhole
                              : Grade::kClipped);
}

void check_host_bounds(const Copy& copy) {
  std::optional<Fault> outside;
  bool is_dropped = false;
  for (int p = 0; p < std::ssize(copy.pairs) && copy.regions > 0; ++p) {
    // Unknown values get their best case: the entry end of the axis, and no size.
    const Pair& pair = copy.pairs[p];
    auto best = [](const Axis& axis) {
      const i64 entry = axis.step < 0 ? std::max<i64>(axis.extent - 1, 0) : 0;
      return axis.is_uneven()
                 ? Edge{{0, false}, 0, 0}
                 : Edge{{axis.origin.varies() ? entry : axis.origin.number, false},
                        axis.step,
                        axis.extent,
                        axis.boundary};
    };
    const Edge src = best(pair.src), dst = best(pair.dst);
    const Number size{pair.size.varies() ? 0 : pair.size.number, false};
    const Cut cut = cut_axis(src, dst, size, pair.granule, pair.room);
    if (cut.verdict > kDstOutside) {
      raise(describe(copy, fault_of(0, p, cut.verdict, src, dst, size)));
    }
    if (cut.verdict != kFits && !outside && (src.step != 0 || dst.step != 0)) {
      outside = fault_of(0, p, cut.verdict, src, dst, size);
    }
    is_dropped |= cut.is_dropped;
    if (copy.reshape && pair.has(kClip) && size.bits > 1 &&
        (pair.varies() || cut.span.count * pair.granule != size.bits)) {
      const Axis& axis = pair.src.present() ? pair.src : pair.dst;
      refuse(copy.function, "bounds=\"clip\" cannot be used with a reshape on axis ",
             axis.label, ", where the region has size ", size,
             ". A reshape can only be skipped whole, by an axis of size 1.");
    }
  }
  if (!outside || is_dropped || may_be_excused(copy)) {
    return;
  }
  const bool on_src = outside->verdict == kSrcOutside;
  const Axis& axis = copy.pairs[outside->pair].*(on_src ? &Pair::src : &Pair::dst);
  if (axis.origin.varies() && axis.boundary == kRaise) {
    refuse<std::out_of_range>(copy.function, on_src ? copy.src.name : copy.dst.name,
                              " region of size ", outside->size, " and step ",
                              axis.step, " does not fit axis ", axis.label, " of size ",
                              axis.extent, " at any origin.");
  }
  if (!axis.is_uneven()) {
    raise(describe(copy, *outside));
  }
}

bool folds_any_origin(const Pair& pair, const Axis& axis) {
  return axis.boundary >= kWrap && axis.extent > 0 && !axis.extents.varies() &&
         !axis.steps.varies() && pair.granule == 1 && !pair.size.varies() &&
         u64(pair.size.number) <= kLongestFold;
}

bool can_fault(const Copy& copy) {
  const bool defers = may_be_excused(copy);
  return std::ranges::any_of(copy.pairs, [&](const Pair& pair) {
    auto can_fail = [&](const Axis& axis) {
      return axis.steps.varies() ||
             (axis.step != 0 && axis.label != kAddedAxis && axis.boundary != kClip &&
              !folds_any_origin(pair, axis) &&
              (defers || axis.origin.kind == Value::kTable || axis.is_uneven() ||
               pair.size.varies() || pair.size.number < 0));
    };
    return (has_tables(pair) && pair.granule > 1) ||
           ((has_tables(pair) || defers) && (can_fail(pair.src) || can_fail(pair.dst)));
  });
}

}  // namespace tcopy
