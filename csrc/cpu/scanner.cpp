#include "cpu/scanner.h"

namespace tcopy::cpu {

Scanner::Scanner(const Copy& copy, Tables tables, const Inline<int, kMaxPairs>& moving,
                 i64 src_scale, i64 dst_scale)
    : tables_(tables) {
  for (int p : moving) {
    const Pair& pair = copy.pairs[p];
    i64 size = pair.size.number;
    if (pair.size.varies() || size <= 0 || pair.bound() * pair.granule != size) {
      all_odd_ = true;
      return;
    }
    for (const Axis* axis : {&pair.src, &pair.dst}) {
      if (axis->step == 0) {
        continue;
      }
      bool is_src = axis == &pair.src;
      i64 reach = (size - 1) * axis->step;
      i64 least = std::max<i64>(-reach, 0);
      u64 range = axis->extent - 1 - std::abs(reach);
      i64 scale = axis->anchor != kAnchorArray ? 0 : is_src ? src_scale : dst_scale;
      if (axis->origin.varies()) {
        entries_.push_back(
            {axis, pair.granule, least, range, scale, is_src ? src : dst});
      } else if (u64(axis->origin.number) - least > range) {
        all_odd_ = true;
      } else {
        (is_src ? src_base_ : dst_base_) +=
            axis->offset_of(axis->origin.number / pair.granule) * scale;
      }
    }
  }
}

bool Scanner::apply(const Axis& axis, Column column, i64 first, i64 count, i64* offsets,
                    i64* flags) {
  if (axis.origin.kind == Value::kTable) {
    const Table& table = tables_[axis.origin.number];
    column.stride = table.region_stride;
    column.data =
        table.data + size_of(table.type) * (first * table.region_stride +
                                            axis.origin.column * table.column_stride);
    return kernels().locate[table.type](column, count, offsets, flags);
  }
  const i64 period = axis.origin.number, extent = axis.extent,
            stride = column.offset_stride;
  i64 turn = first / period % extent;
  if (period == 1 && turn + count <= extent) {
    for (i64 i = 0, offset = turn * stride; i < count; ++i, offset += stride) {
      offsets[i] = u64(offsets[i]) + offset;
    }
    return false;
  }
  for (i64 i = 0, left = period - first % period; i < count && extent > 1; ++i) {
    offsets[i] = u64(offsets[i]) + turn * stride;
    if (--left == 0) {
      left = period;
      turn = turn + 1 == extent ? 0 : turn + 1;
    }
  }
  return false;
}

void Scanner::read(const Axis& axis, i64 first, i64 count, i64* origins) {
  i64 unused[kBlock];
  std::fill_n(origins, count, 0);
  std::fill_n(unused, count, 0);
  apply(axis, {nullptr, 0, 0, ~u64(0), 1}, first, count, origins, unused);
}

bool Scanner::scan(i64 first, i64 count) {
  std::fill_n(odd, count, all_odd_);
  if (all_odd_) {
    return true;
  }
  std::fill_n(src, count, src_base_);
  std::fill_n(dst, count, dst_base_);
  bool any = false;
  for (const auto& [axis, granule, least, range, scale, offsets] : entries_) {
    if (granule == 1 && axis->tiles.empty()) {
      any |= apply(*axis, {nullptr, 0, least, range, axis->stride * scale}, first,
                   count, offsets, odd);
      continue;
    }
    i64 origins[kBlock];
    read(*axis, first, count, origins);
    for (i64 i = 0; i < count; ++i) {
      if (u64(origins[i]) - least > range || origins[i] % granule != 0) {
        odd[i] = 1;
        any = true;
      } else {
        offsets[i] = u64(offsets[i]) + axis->offset_of(origins[i] / granule) * scale;
      }
    }
  }
  return any;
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
  Scanner scanner(copy, tables, placer.varying(), 0, 0);
  for (i64 first = 0; first < copy.regions; first += Scanner::kBlock) {
    i64 count = std::min(Scanner::kBlock, copy.regions - first);
    for (i64 i = scanner.scan(first, count) ? 0 : count; i < count; ++i) {
      if (scanner.odd[i] && placer.place(first + i) == Placer::kFaulty) {
        return placer.fault();
      }
    }
  }
  return std::nullopt;
}

}  // namespace tcopy::cpu
