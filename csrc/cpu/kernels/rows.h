// Contiguous runs: copied or repeated. A run whose size is no power of two
// ends with a move that overlaps the one before it, so there are no scalar tails.
#pragma once

#include "cpu/kernels/loops.h"

namespace tcopy::cpu {
namespace {

// For Piece <= bytes <= 2 * Piece.
template <int Piece>
TC_FN void copy_ends(char* dst, const char* src, i64 bytes) {
  copy_bytes<Piece>(dst, src);
  copy_bytes<Piece>(dst + bytes - Piece, src + bytes - Piece);
}

// For bytes < 64.
TC_FN void copy_short(char* dst, const char* src, i64 bytes) {
  if (bytes >= 32) {
    copy_ends<32>(dst, src, bytes);
  } else if (bytes >= 16) {
    copy_ends<16>(dst, src, bytes);
  } else if (bytes >= 8) {
    copy_ends<8>(dst, src, bytes);
  } else if (bytes >= 4) {
    copy_ends<4>(dst, src, bytes);
  } else if (bytes >= 2) {
    copy_ends<2>(dst, src, bytes);
  } else if (bytes == 1) {
    *dst = *src;
  }
}

// How far ahead to fetch: the same place a few runs on, where runs are too short for
// the hardware to learn them.
TC_FN i64 lookahead(i64 bytes, i64 stride_bytes) {
  return bytes > 4096 ? 2048 : (2048 / bytes + 1) * stride_bytes;
}

template <int Piece>
void move_short(const Loop2d& loop, const Bases& bases) {
  const i64 bytes = loop.run, src_ahead = bases.src_ahead, dst_ahead = bases.dst_ahead;
  const Stride inner = loop.inner;
  if (Piece >= 16 && (src_ahead != 0 || dst_ahead != 0)) {
    each_run(loop, bases, bytes, true, [=](char* dst, const char* src) TC_LAMBDA {
      prefetch(src, src_ahead + bytes - 1);
      prefetch(dst, dst_ahead + bytes - 1);
      copy_ends<Piece>(dst, src, bytes);
    });
  } else if (Piece <= 8 && bytes == Piece && inner.count >= 8) {
    // Four at a time, or the loop costs more than the moves.
    each_inner_loop(loop, bases, [inner](char* dst, const char* src) TC_LAMBDA {
#pragma GCC unroll 4
      for (i64 i = 0; i < inner.count; ++i) {
        copy_bytes<Piece>(dst + i * inner.dst_bytes, src + i * inner.src_bytes);
      }
    });
  } else if (bytes == Piece) {
    each_run(loop, bases, bytes, true,
             [](char* dst, const char* src) TC_LAMBDA { copy_bytes<Piece>(dst, src); });
  } else if constexpr (Piece > 1) {
    each_run(loop, bases, bytes, true, [bytes](char* dst, const char* src) TC_LAMBDA {
      copy_ends<Piece>(dst, src, bytes);
    });
  }
}

void move_lines(const Loop2d& loop, const Bases& bases) {
  const i64 bytes = loop.run;
  const bool rows = loop.inner.count > 1;
  const bool advised = bases.src_ahead != 0 || bases.dst_ahead != 0 || !rows ||
                       (bases.scattered && bytes <= 4 * kLineBytes);
  const i64 src_ahead =
      advised ? bases.src_ahead : lookahead(bytes, loop.inner.src_bytes);
  const i64 dst_ahead =
      advised ? bases.dst_ahead : lookahead(bytes, loop.inner.dst_bytes);
  each_run(loop, bases, bytes, true, [=](char* dst, const char* src) TC_LAMBDA {
    // Only the first and last stores can straddle two lines.
    prefetch(src, src_ahead);
    prefetch(dst, dst_ahead);
    copy_bytes<kLineBytes>(dst, src);
    for (i64 i = kLineBytes - std::uintptr_t(dst) % kLineBytes; i < bytes - kLineBytes;
         i += kLineBytes) {
      prefetch(src, i + src_ahead);
      prefetch(dst, i + dst_ahead);
      copy_bytes<kLineBytes>(dst + i, src + i);
    }
    prefetch(src, bytes - 1 + src_ahead);
    prefetch(dst, bytes - 1 + dst_ahead);
    copy_bytes<kLineBytes>(dst + bytes - kLineBytes, src + bytes - kLineBytes);
  });
}

TC_FN void copy_any(char* dst, const char* src, i64 bytes) {
  if (bytes < kLineBytes) {
#if defined(__AVX512VBMI__)
    const u64 mask = (u64(1) << bytes) - 1;  // lengths are too random for branches
    _mm512_mask_storeu_epi8(dst, mask, _mm512_maskz_loadu_epi8(mask, src));
#else
    copy_short(dst, src, bytes);
#endif
  } else if (bytes > 1024) {
    __builtin_memcpy(dst, src, bytes);
  } else {
    for (i64 i = 0; i < bytes - kLineBytes; i += kLineBytes) {
      copy_bytes<kLineBytes>(dst + i, src + i);
    }
    copy_bytes<kLineBytes>(dst + bytes - kLineBytes, src + bytes - kLineBytes);
  }
}

void move(const Loop2d& loop, const Bases& bases) {
  const i64 bytes = loop.run;
  if (bases.lengths) {
    each_ragged_run(loop, bases, 1,
                    [](char* dst, const char* src, i64 length)
                        TC_LAMBDA { copy_any(dst, src, length); });
  } else if (bytes > 4096) {
    each_run(loop, bases, bytes, true, [bytes](char* dst, const char* src) TC_LAMBDA {
      __builtin_memcpy(dst, src, bytes);
    });
  } else if (bytes >= kLineBytes) {
    move_lines(loop, bases);
  } else {
    constexpr Kernel by_log[] = {move_short<1>, move_short<2>,  move_short<4>,
                                 move_short<8>, move_short<16>, move_short<32>};
    by_log[63 - __builtin_clzll(bytes)](loop, bases);
  }
}

template <int Bytes>
void splat_as(const Loop2d& loop, const Bases& bases) {
  const i64 count = loop.inner.count;
  each_inner_loop(loop, bases, [count](char* dst, const char* src) TC_LAMBDA {
    if (count * Bytes >= 2048 && __builtin_memcmp(src, src + 1, Bytes - 1) == 0) {
      __builtin_memset(dst, *src, count * Bytes);
      return;
    }
    const auto value = load<Word<Bytes>>(src);
    for (i64 i = 0; i < count; ++i) {
      store(dst + i * Bytes, value);
    }
  });
}

void splat(const Loop2d& loop, const Bases& bases) {
  constexpr Kernel by_log[] = {splat_as<1>, splat_as<2>, splat_as<4>, splat_as<8>,
                               splat_as<16>};
  by_log[__builtin_ctzll(loop.run)](loop, bases);
}

}  // namespace
}  // namespace tcopy::cpu
