// Transposes in registers. N = 16 / element size rows are loaded as vectors; log2(N)
// rounds of interleaving transpose the N x N square in each 16-byte lane; and each lane
// is stored to its own destination row. Edges overlap the square before them.
#pragma once

#include "cpu/kernels/rows.h"

namespace tcopy::cpu {
namespace {

template <int Size, int Width>
TC_FN void transpose_squares(char* dst, i64 dst_pitch, const char* src, i64 src_pitch,
                             i64 ahead) {
  using V = Vector<Unsigned<Size>, Width>;
  constexpr int n = 16 / Size;
  constexpr auto lanes = std::make_integer_sequence<int, Width / Size>();
  V rows[n], next[n];
#pragma GCC unroll 16
  for (int r = 0; r < n; ++r) {
    prefetch(src, r * src_pitch + ahead);
    rows[r] = load<V>(src + r * src_pitch);
  }
#pragma GCC unroll 4
  for (int round = 1; round < n; round *= 2) {
#pragma GCC unroll 8
    for (int r = 0; r < n / 2; ++r) {
      next[2 * r] = zip<false>(rows[r], rows[r + n / 2], lanes);
      next[2 * r + 1] = zip<true>(rows[r], rows[r + n / 2], lanes);
    }
#pragma GCC unroll 16
    for (int r = 0; r < n; ++r) {
      rows[r] = next[r];
    }
  }
  [&]<int... Lane>(std::integer_sequence<int, Lane...>) TC_LAMBDA {
#pragma GCC unroll 16
    for (int r = 0; r < n; ++r) {
      (store_lane<Lane>(dst + (Lane * n + r) * dst_pitch, rows[r]), ...);
    }
  }(std::make_integer_sequence<int, Width / 16>());
}

template <int Size, int Width>
void transpose_as(const Loop2d& loop, const Bases& bases) {
  constexpr i64 height = 16 / Size, width = Width / Size;
  const i64 rows = loop.inner.count, columns = loop.outer.count;
  if (rows < height || columns < height) {
    return move(loop, bases);
  }
  if constexpr (Width > 16) {
    if (columns < width) {
      return transpose_as<Size, Width / 2>(loop, bases);
    }
  }
  // A loop that runs backwards through its contiguous side is turned round.
  i64 src_pitch = loop.inner.src_bytes, dst_pitch = loop.outer.dst_bytes;
  i64 src_start = 0, dst_start = 0;
  if (loop.inner.dst_bytes < 0) {
    src_start += (rows - 1) * src_pitch;
    dst_start -= (rows - 1) * Size;
    src_pitch = -src_pitch;
  }
  if (loop.outer.src_bytes < 0) {
    src_start -= (columns - 1) * Size;
    dst_start += (columns - 1) * dst_pitch;
    dst_pitch = -dst_pitch;
  }
  const i64 ahead = bases.src_ahead;
  each_base(bases, 1, true, [=](char* dst, const char* src) TC_LAMBDA {
    // A band is the rows that fill one line of the destination.
    for (i64 band = 0; band < rows; band += kLineBytes / Size) {
      const i64 band_end = smaller(band + kLineBytes / Size, rows);
      for (i64 j = 0; j < columns; j += width) {
        const i64 c = smaller(j, columns - width);
        for (i64 i = band; i < band_end; i += height) {
          const i64 r = smaller(i, rows - height);
          transpose_squares<Size, Width>(
              dst + (dst_start + c * dst_pitch + r * Size), dst_pitch,
              src + (src_start + r * src_pitch + c * Size), src_pitch, ahead);
        }
      }
    }
  });
}

void transpose(const Loop2d& loop, const Bases& bases) {
  constexpr Kernel by_log[] = {
      transpose_as<1, kVectorBytes>, transpose_as<2, kVectorBytes>,
      transpose_as<4, kVectorBytes>, transpose_as<8, kVectorBytes>};
  by_log[__builtin_ctzll(loop.run)](loop, bases);
}

}  // namespace
}  // namespace tcopy::cpu
