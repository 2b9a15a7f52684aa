// Sums, in the destination's type.
#pragma once

#include "cpu/kernels/convert.h"

namespace tcopy::cpu {
namespace {

// Adds N elements. Complex numbers add as pairs of floats.
template <Type T, int N>
TC_FN void add_fixed(char* __restrict dst, const char* __restrict src) {
  if constexpr (T == kComplex64) {
    add_fixed<kFloat32, 2 * N>(dst, src);
#if defined(__F16C__)
  } else if constexpr (T == kFloat16 && N >= kHalves) {
    for (i64 i = 0; i < 2 * N; i += 2 * kHalves) {
      store_halves(dst + i, load_halves(dst + i) + load_halves(src + i));
    }
  } else if constexpr (T == kFloat16 && N > 1) {
    __m128i a{}, b{};
    __builtin_memcpy(&a, dst, 2 * N);
    __builtin_memcpy(&b, src, 2 * N);
    a = _mm256_cvtps_ph(_mm256_cvtph_ps(a) + _mm256_cvtph_ps(b),
                        _MM_FROUND_TO_NEAREST_INT);
    __builtin_memcpy(dst, &a, 2 * N);
#endif
  } else {
    for (i64 i = 0; i < N * size_of(T); i += size_of(T)) {
      store(dst + i, element<T>(number<T>(load<Stored<T>>(dst + i)) +
                                number<T>(load<Stored<T>>(src + i))));
    }
  }
}

// Adds count < 2 * N elements, in pieces whose sizes are its binary digits.
template <Type T, int N>
TC_FN void add_short(char* dst, const char* src, i64 count) {
  if (count & N) {
    add_fixed<T, N>(dst, src);
    dst += N * size_of(T), src += N * size_of(T);
  }
  if constexpr (N > 1) {
    add_short<T, N / 2>(dst, src, count);
  }
}

template <Type T>
constexpr int kLineElements = kLineBytes / size_of(T);

template <Type T>
[[gnu::noinline]] void add_run(char* dst, const char* src, i64 count) {
  for (; count >= kLineElements<T>;
       count -= kLineElements<T>, dst += kLineBytes, src += kLineBytes) {
    add_fixed<T, kLineElements<T>>(dst, src);
  }
  add_short<T, kLineElements<T> / 2>(dst, src, count);
}

// Adds a run to one element, through partial sums that keep a long total accurate.
template <Type T>
void add_total(char* dst, const char* src, i64 count) {
  constexpr i64 kParts = 64, size = size_of(T);
  char parts[kParts * size] = {};
  for (i64 i = 0; i < count; i += kParts) {
    add_run<T>(parts, src + i * size, smaller(kParts, count - i));
  }
  for (i64 half = kParts / 2; half > 0; half /= 2) {
    add_run<T>(parts, parts + half * size, half);
  }
  add_fixed<T, 1>(dst, parts);
}

template <Type T>
void add(const Loop2d& loop, const Bases& bases) {
  const i64 count = loop.run;
  if (count >= 16 || bases.lengths) {
    each_piece(loop, bases, add_run<T>);
  } else if (count > 1) {
    each_run(loop, bases, count * size_of(T), true,
             [count](char* dst, const char* src)
                 TC_LAMBDA { add_short<T, 8>(dst, src, count); });
  } else if (const Stride inner = loop.inner; inner.count > 32 &&
                                              inner.dst_bytes == 0 &&
                                              inner.src_bytes == size_of(T)) {
    each_inner_loop(loop, bases, [=](char* dst, const char* src) TC_LAMBDA {
      add_total<T>(dst, src, inner.count);
    });
  } else {
    each_run(loop, bases, 1, true,
             [](char* dst, const char* src) TC_LAMBDA { add_fixed<T, 1>(dst, src); });
  }
}

}  // namespace
}  // namespace tcopy::cpu
