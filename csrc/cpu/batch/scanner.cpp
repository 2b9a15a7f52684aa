#include "cpu/batch/scanner.h"

#include "cpu/system/threads.h"

namespace tcopy::cpu {
namespace {

// Does what isa.h says of Locate, for a table or a counter.
bool locate(Tables tables, Value value, Column column, i64 first, i64 count,
            i64* offsets, i64* irregular) {
  if (value.kind == Value::kTable) {
    const Table& table = tables[value.number];
    const Axis& regions = table.regions;
    const auto [row, stride] = regions.fragments.empty()
                                   ? Fragment{kMaxInt, regions.stride}
                                   : regions.fragments[0];
    column.stride = stride;
    bool any = false;
    for (i64 i = 0, run; i < count; i += run) {
      run = regions.fragments.empty() ? count
                                      : std::min(count - i, row - (first + i) % row);
      column.data =
          table.data + size_of(table.type) * (regions.offset_of(first + i) +
                                              value.column * table.column_stride);
      any |= kernels().locate[table.type](column, run, offsets + i, irregular + i);
      column.sizes += column.sizes ? run : 0;
    }
    return any;
  }
  const i64 period = value.number, extent = value.column, stride = column.offset_stride;
  if (stride == 0) {
    return false;
  }
  i64 turn = first / period % extent;
  for (i64 i = 0, left = period - first % period; i < count && extent > 1; ++i) {
    offsets[i] = u64(offsets[i]) + turn * stride;
    if (--left == 0) {
      left = period;
      turn = turn + 1 == extent ? 0 : turn + 1;
    }
  }
  return false;
}

// Whether region i lies i strides along the axis, as in a stack.
bool is_region_number(const Axis& axis, i64 regions) {
  return axis.origin.kind == Value::kCounter && axis.origin.number == 1 &&
         axis.origin.column >= regions && axis.fragments.empty();
}

}  // namespace

void read_values(Tables tables, Value value, i64 first, i64 count, i64* values) {
  alignas(kLineBytes) i64 unused[kStrip];
  kernels().ramp(values, count, 0, 0);
  kernels().ramp(unused, count, 0, 0);
  locate(tables, value, {nullptr, 0, 0, ~u64(0), 1}, first, count, values, unused);
}

void fold_values(Tables tables, const Axis& axis, i64 count, i64* origins) {
  const bool is_unsigned =
      axis.origin.kind == Value::kTable && tables[axis.origin.number].type == kUint64;
  for (i64 i = 0; i < count; ++i) {
    origins[i] = folded(axis.boundary, axis.extent, {origins[i], is_unsigned});
  }
}

Scanner::Scanner(const Copy& copy, Tables tables, const Inline<int, kMaxPairs>& moving,
                 i64 src_scale, i64 dst_scale, const Axis* ring)
    : tables_(tables), ring_(ring) {
  for (int p : moving) {
    if (copy.pairs[p].size.varies()) {
      all_irregular_ |= ragged_ >= 0;
      ragged_ = p;
      size_ = copy.pairs[p].size;
      most_size_ = copy.pairs[p].room;
    }
    all_irregular_ =
        all_irregular_ || !add_pair(copy.pairs[p], copy.regions, src_scale, dst_scale);
  }
}

// Returns whether any region can be ordinary on this pair.
bool Scanner::add_pair(const Pair& pair, i64 regions, i64 src_scale, i64 dst_scale) {
  const bool is_ragged = pair.size.varies();
  const i64 size = pair.size.number;
  if (is_ragged ? pair.granule > 1 : size <= 0 || pair.bound() * pair.granule != size) {
    return false;
  }
  for (const Axis* axis : {&pair.src, &pair.dst}) {
    if (axis->step == 0) {
      continue;
    }
    // A ragged region takes its size off the range of an empty one.
    const auto [least, count] = fitting_origins(axis->step, axis->extent,
                                                is_ragged       ? 0
                                                : axis == ring_ ? 1
                                                                : size);
    if ((is_ragged && axis->step != 1) || axis->is_uneven() || count == 0) {
      return false;
    }
    const bool is_src = axis == &pair.src;
    const u64 range = count - 1;
    const i64 scale = axis->anchor != kAnchorArray ? 0 : is_src ? src_scale : dst_scale;
    const u64 origin = axis->origin.varies() ? least : axis->origin.number;
    if (origin - least > range) {
      return false;
    }
    if (is_ragged) {
      most_size_ = std::min(most_size_, range - origin);
    }
    Ramp& ramp = is_src ? src_ramp_ : dst_ramp_;
    if (!axis->origin.varies()) {
      ramp.start += axis->offset_of(origin / pair.granule) * scale;
    } else if (is_region_number(*axis, regions)) {
      ramp.step += axis->stride * scale;
    } else {
      entries_.push_back({axis,
                          pair.granule,
                          scale,
                          is_src ? src : dst,
                          {nullptr, 0, least, range, axis->stride * scale,
                           is_ragged ? sizes : nullptr},
                          axis == ring_ || (pair.size.is(1) && axis->folds())});
    }
  }
  return true;
}

bool Scanner::scan(i64 first, i64 count) {
  const auto ramp = kernels().ramp;
  ramp(irregular, count, all_irregular_, 0);
  if (all_irregular_) {
    return true;
  }
  ramp(src, count, src_ramp_.start + first * src_ramp_.step, src_ramp_.step);
  ramp(dst, count, dst_ramp_.start + first * dst_ramp_.step, dst_ramp_.step);
  bool any = false;
  if (ragged_ >= 0) {
    ramp(sizes, count, 0, 0);
    any = locate(tables_, size_, {nullptr, 0, 0, most_size_, 1}, first, count, sizes,
                 irregular);
  }
  for (const auto& [axis, granule, scale, offsets, column, folds] : entries_) {
    if (granule == 1 && axis->fragments.empty() && !folds) {
      any |= locate(tables_, axis->origin, column, first, count, offsets, irregular);
      continue;
    }
    i64 origins[kStrip];
    read_values(tables_, axis->origin, first, count, origins);
    if (folds) {
      fold_values(tables_, *axis, count, origins);
    }
    for (i64 i = 0; i < count; ++i) {
      if (u64(origins[i]) - column.least >
              column.range - (column.sizes ? sizes[i] : 0) ||
          (granule > 1 && origins[i] % granule != 0)) {
        irregular[i] = 1;
        any = true;
      } else if (!irregular[i]) {
        offsets[i] =
            u64(offsets[i]) +
            axis->offset_of(granule == 1 ? origins[i] : origins[i] / granule) * scale;
      }
    }
    if (axis == ring_) {
      std::copy_n(origins, count, sizes);
    }
  }
  return any;
}

Ring ring_of(const Copy& copy) {
  const auto pair = std::ranges::find_if(copy.pairs, &Pair::bends);
  if (std::ranges::count_if(copy.pairs, &Pair::bends) != 1 || is_ragged(copy) ||
      copy.reshape || pair->granule > 1 || (pair->src.bends() && pair->dst.bends())) {
    return {};
  }
  const Axis& axis = pair->src.bends() ? pair->src : pair->dst;
  const bool suits = (axis.fold() == kWrap || axis.fold() == kLastLap) &&
                     axis.step == 1 && axis.origin.kind == Value::kTable &&
                     pair->size.number <= axis.extent &&
                     pair->size.number > axis.extent / 8;
  return suits ? Ring{int(pair - copy.pairs.begin()), &axis} : Ring();
}

int scan_threads(const Copy& copy) {
  // A region costs about as much as copying this many bytes.
  return threads_for(8.0 * copy.regions);
}

std::optional<Fault> first_fault(const Copy& copy, Tables tables) {
  Placer placer(copy, tables);
  if (copy.regions < 8 || placer.fixed() == Placer::kFaulty) {
    for (i64 region = 0; region < copy.regions; ++region) {
      if (placer.place(region) == Placer::kFaulty) {
        return placer.fault();
      }
    }
    return std::nullopt;
  }
  std::vector<i64> firsts(scan_threads(copy), kMaxInt);
  parallel_ranges(copy.regions, firsts.size(), [&](int part, i64 begin, i64 end) {
    Placer own(copy, tables);
    Scanner scanner(copy, tables, own.varying(), 0, 0);
    for (i64 first = begin; first < end && firsts[part] == kMaxInt; first += kStrip) {
      const i64 count = std::min(kStrip, end - first);
      for (i64 i = scanner.scan(first, count) ? count : 0; i-- > 0;) {
        if (scanner.irregular[i] && own.place(first + i) == Placer::kFaulty) {
          firsts[part] = first + i;
        }
      }
    }
  });
  const i64 least = std::ranges::min(firsts);
  const bool found = least < kMaxInt && placer.place(least) == Placer::kFaulty;
  return found ? std::optional(placer.fault()) : std::nullopt;
}

}  // namespace tcopy::cpu
