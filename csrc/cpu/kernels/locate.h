// Origins to offsets, for a loop of regions.
#pragma once

#include "cpu/kernels/numbers.h"

namespace tcopy::cpu {
namespace {

void ramp(i64* values, i64 count, i64 start, i64 step) {
  for (u64 i = 0, value = start; i < u64(count); ++i, value += step) {
    values[i] = value;
  }
}

template <Type T>
bool locate(const Column& column, i64 count, i64* __restrict offsets,
            i64* __restrict irregular) {
  const char* data = column.data;
  const u64 least = column.least, range = column.range, scale = column.offset_stride;
  i64 any = 0;
  auto visit = [&](i64 step, const i64* sizes) TC_LAMBDA {
    for (i64 i = 0; i < count; ++i) {
      u64 origin = load<Stored<T>>(data + i * step * size_of(T));
      i64 outside = origin - least > range - (sizes ? sizes[i] : 0);
      offsets[i] = u64(offsets[i]) + origin * scale;
      irregular[i] |= outside;
      any |= outside;
    }
  };
  if (column.stride != 1) {
    visit(column.stride, column.sizes);
    return any;
  }
  prefetch_run(data, count * size_of(T), count * size_of(T));
  if (column.sizes) {
    visit(1, column.sizes);
  } else {
    visit(1, nullptr);
  }
  return any;
}

}  // namespace
}  // namespace tcopy::cpu
