// The loops around every kernel, and their prefetching.
#pragma once

#include "cpu/kernels/vector.h"

namespace tcopy::cpu {
namespace {

// Fetches the start of a run: up to four lines, and the one that it may spill into.
TC_FN void prefetch_start(const char* p, i64 offset, i64 bytes) {
  if (bytes <= 16) {
    return prefetch(p, offset);
  }
  bytes = smaller(bytes, 4 * kLineBytes);
  for (i64 i = 0; i < bytes - 1; i += kLineBytes) {
    prefetch(p, offset + i);
  }
  prefetch(p, offset + bytes - 1);
}

// Calls body(dst, src) at each base, fetching ahead for up to `reach` bytes of each.
template <typename Body>
TC_FN void each_base(const Bases& bases, i64 reach, bool fetch_dst, Body body) {
  const char* const src = bases.src;
  char* const dst = bases.dst;
  const i64 *src_offsets = bases.src_offsets, *dst_offsets = bases.dst_offsets;
  const i64 count = bases.count, ahead = count == 1 ? 0 : reach <= kLineBytes ? 24 : 12;
  for (i64 i = -ahead; i < count; ++i) {
    if (ahead > 0 && i + ahead < count) {
      prefetch_start(src, src_offsets[i + ahead], reach);
      if (fetch_dst) {
        prefetch_start(dst, dst_offsets[i + ahead], reach);
      }
    }
    if (i >= 0) {
      body(dst + dst_offsets[i], src + src_offsets[i]);
    }
  }
}

// Calls body(dst, src, length) at each base that has a length of its own. It fetches
// for the mean length, because a loop over each one's would be mispredicted.
template <typename Body>
TC_FN void each_ragged_run(const Loop2d& loop, const Bases& bases, i64 element_bytes,
                           Body body) {
  const i64 unit = loop.run;
  const i64* lengths = bases.lengths;
  i64 total = 0;
  for (i64 i = 0; i < bases.count; ++i) {
    total += lengths[i];
  }
  each_base(bases, total / bases.count * unit * element_bytes, true,
            [&](char* dst, const char* src)
                TC_LAMBDA { body(dst, src, unit * *lengths++); });
}

// For small patches with short rows far apart: while a row is moved, the same row of a
// later patch is fetched, on the side where the rows are far apart.
template <typename Body>
TC_FN void each_row_of_patches(Stride rows, const Bases& bases, i64 run_bytes,
                               Body body) {
  const bool on_src = magnitude(rows.src_bytes) > magnitude(rows.dst_bytes);
  const i64* offsets = on_src ? bases.src_offsets : bases.dst_offsets;
  const i64 ahead = 24 / rows.count + 1;
  for (i64 base = 0; base < bases.count; ++base) {
    char* dst = bases.dst + bases.dst_offsets[base];
    const char* src = bases.src + bases.src_offsets[base];
    const i64 later = offsets[smaller(base + ahead, bases.count - 1)] - offsets[base];
    for (i64 i = 0; i < rows.count; ++i) {
      char* d = dst + i * rows.dst_bytes;
      const char* s = src + i * rows.src_bytes;
      prefetch_start(on_src ? s : d, later, run_bytes);
      body(d, s);
    }
  }
}

// Calls body(dst, src) for each run of the loop at each base.
template <typename Body>
TC_FN void each_run(const Loop2d& loop, const Bases& bases, i64 run_bytes,
                    bool fetch_dst, Body body) {
  const Stride inner = loop.inner, outer = loop.outer;
  if (inner.count == 1 && outer.count == 1) {
    return each_base(bases, run_bytes, fetch_dst, body);
  }
  if (bases.scattered && run_bytes <= 4 * kLineBytes && outer.count == 1 &&
      inner.count <= 64 &&
      (magnitude(inner.src_bytes) > 2 * run_bytes + kLineBytes ||
       magnitude(inner.dst_bytes) > 2 * run_bytes + kLineBytes)) {
    return each_row_of_patches(inner, bases, run_bytes, body);
  }
  each_base(bases, run_bytes, fetch_dst, [&](char* dst, const char* src) TC_LAMBDA {
    for (i64 o = 0; o < outer.count; ++o) {
      char* d = dst + o * outer.dst_bytes;
      const char* s = src + o * outer.src_bytes;
      for (i64 i = 0; i < inner.count; ++i) {
        body(d + i * inner.dst_bytes, s + i * inner.src_bytes);
      }
    }
  });
}

// Calls body(dst, src) at the start of each inner loop, which the body runs itself.
template <typename Body>
TC_FN void each_inner_loop(const Loop2d& loop, const Bases& bases, Body body) {
  each_run({1, loop.outer, {1, 0, 0}}, bases, 1, true, body);
}

}  // namespace
}  // namespace tcopy::cpu
