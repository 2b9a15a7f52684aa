#include "plan/place.h"

#include "plan/message.h"

namespace tcopy {
namespace {

[[gnu::always_inline]] inline Number read(Value value, i64 region, Tables tables) {
  if (value.kind == Value::kConstant) {
    return {value.number, false};
  }
  if (value.kind == Value::kTable) {
    return tables[value.number].at(region, value.column);
  }
  const i64 turn = value.number == 1 ? region : region / value.number;
  return {turn < value.column ? turn
          : value.column == 1 ? 0
                              : turn % value.column,
          false};
}

Fault fault_of(i64 region, int pair, Verdict verdict, Edge src, Edge dst, Number size) {
  return {region, pair, verdict, names_src(verdict) ? src.origin : dst.origin, size};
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
  std::vector<Fragment> axes;
  for (int d = 0; d < std::ssize(copy.batch); ++d) {
    axes.push_back({copy.batch[d],
                    d < shape.size() - has_columns && shape[d] != 1 ? strides[d] : 0});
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
    message += text("Region ", read(copy.counter(copy.listed), fault.region, {}), ": ");
  }
  if (fault.verdict == kSrcOutside || fault.verdict == kDstOutside) {
    return {message +
                text(side, " region ", region_text(fault.origin, fault.size, axis.step),
                     " does not fit axis ", axis.label, " of size ", axis.extent, "."),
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
      count *= box.count[p];
    }
  }
  return count;
}

Placer::Placer(const Copy& copy, Tables tables) : copy_(copy), tables_(tables) {
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    if (copy.pairs[p].varies()) {
      varying_.push_back(p);
      box_.count[p] = box_.src[p] = box_.dst[p] = 0;
    } else {
      fixed_ = std::max(fixed_, cut(p, 0));
    }
  }
}

Placer::Outcome Placer::cut(int p, i64 region) {
  const Pair& pair = copy_.pairs[p];
  auto edge = [&](const Axis& axis) {
    return Edge{read(axis.origin, region, tables_), axis.step, axis.extent,
                read(axis.lap, region, {}).bits};
  };
  Edge src = edge(pair.src), dst = edge(pair.dst);
  Number size = read(pair.size, region, tables_);
  Cut cut = cut_axis(src, dst, size, pair.granule, pair.clip);
  if (cut.verdict != kFits) {
    fault_ = fault_of(region, p, cut.verdict, src, dst, size);
    return kFaulty;
  }
  box_.count[p] = std::min(cut.span.count, pair.room);
  box_.src[p] = anchored(pair.src.anchor, cut.src_start, cut.span.first);
  box_.dst[p] = anchored(pair.dst.anchor, cut.dst_start, cut.span.first);
  return cut.span.count == 0                          ? kEmpty
         : cut.span.count * pair.granule == size.bits ? kWhole
                                                      : kClipped;
}

void check_host_bounds(const Copy& copy) {
  for (int p = 0; p < std::ssize(copy.pairs) && copy.regions > 0; ++p) {
    // Unknown values get their best case: the entry end of the axis, and no size.
    const Pair& pair = copy.pairs[p];
    auto best = [](const Axis& axis) {
      i64 entry = axis.step < 0 ? std::max<i64>(axis.extent - 1, 0) : 0;
      return Edge{{axis.origin.varies() ? entry : axis.origin.number, false},
                  axis.step,
                  axis.extent,
                  axis.lap.varies() ? 0 : -1};
    };
    Edge src = best(pair.src), dst = best(pair.dst);
    Number size{pair.size.varies() ? 0 : pair.size.number, false};
    Verdict verdict = cut_axis(src, dst, size, pair.granule, pair.clip).verdict;
    if (verdict == kFits) {
      continue;
    }
    const Axis& axis = verdict == kSrcOutside ? pair.src : pair.dst;
    if ((verdict == kSrcOutside || verdict == kDstOutside) && axis.origin.varies()) {
      refuse<std::out_of_range>(
          copy.function, verdict == kSrcOutside ? copy.src.name : copy.dst.name,
          " region of size ", size, " and step ", axis.step, " does not fit axis ",
          axis.label, " of size ", axis.extent, " at any origin.");
    }
    raise(describe(copy, fault_of(0, p, verdict, src, dst, size)));
  }
}

}  // namespace tcopy
