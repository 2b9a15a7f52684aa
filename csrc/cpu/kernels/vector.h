// The few vector operations that differ between instruction sets.
//
// The kernels are compiled once for each set. Everything here has internal linkage and
// calls no inline function of the standard library, so the linker cannot hand one
// set's code to another.
#pragma once

#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "cpu/kernels/isa.h"

namespace tcopy::cpu {
namespace {

using u8 = std::uint8_t;
using u16 = std::uint16_t;

#if defined(__AVX512VBMI__)
#define TC_TABLE avx512_kernels
constexpr const char* kName = "avx512";
constexpr int kVectorBytes = 64, kShuffleBytes = 64;
#elif defined(__AVX2__)
#define TC_TABLE avx2_kernels
constexpr const char* kName = "avx2";
constexpr int kVectorBytes = 32, kShuffleBytes = 16;
#elif defined(__aarch64__)
#define TC_TABLE baseline_kernels
constexpr const char* kName = "neon";
constexpr int kVectorBytes = 16, kShuffleBytes = 16;
#else
#define TC_TABLE baseline_kernels
constexpr const char* kName = "sse2";
constexpr int kVectorBytes = 16, kShuffleBytes = 0;
#endif

constexpr bool kMasksStores = kShuffleBytes == 64;

#define TC_LAMBDA __attribute__((always_inline))

template <typename T, int Bytes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Bytes)));
};
template <typename T, int Bytes>
using Vector = typename VectorOf<T, Bytes>::type;

template <int Bytes>
using Unsigned = std::conditional_t<
    Bytes == 1, u8,
    std::conditional_t<Bytes == 2, u16, std::conditional_t<Bytes == 4, u32, u64>>>;

template <int Bytes>
using Word = std::conditional_t<(Bytes < 16), Unsigned<Bytes>, Vector<u8, Bytes>>;

template <typename T>
TC_FN T load(const void* p) {
  T value;
  __builtin_memcpy(&value, p, sizeof(T));
  return value;
}

template <typename T>
TC_FN void store(void* p, T value) {
  __builtin_memcpy(p, &value, sizeof(T));
}

template <int Bytes>
TC_FN void copy_bytes(char* dst, const char* src) {
  if constexpr (Bytes > kVectorBytes) {
    copy_bytes<Bytes / 2>(dst, src);
    copy_bytes<Bytes / 2>(dst + Bytes / 2, src + Bytes / 2);
  } else {
    store(dst, load<Word<Bytes>>(src));
  }
}

TC_FN i64 smaller(i64 a, i64 b) {
  return a < b ? a : b;
}

// The address may lie outside any buffer, so it is not formed as a pointer sum.
TC_FN void prefetch(const char* p, i64 offset) {
  __builtin_prefetch(reinterpret_cast<const char*>(std::uintptr_t(p) + offset));
}

// Fetches the lines of a run, `ahead` bytes on, unless that is 0.
TC_FN void prefetch_run(const char* p, i64 bytes, i64 ahead) {
  if (ahead != 0) {
    for (i64 i = 0; i < bytes; i += kLineBytes) {
      prefetch(p, ahead + i);
    }
  }
}

// Interleaves the low or high halves of each 16-byte lane.
template <bool High, typename V, int... I>
TC_FN V zip(V a, V b, std::integer_sequence<int, I...>) {
  constexpr int n = sizeof...(I), lane = 16 / sizeof(a[0]);
#define TC_SOURCE(i) (i / lane * lane + i % lane / 2 + High * lane / 2 + i % 2 * n)
#if defined(__clang__)
  return __builtin_shufflevector(a, b, TC_SOURCE(I)...);
#else
  return __builtin_shuffle(a, b, V{TC_SOURCE(I)...});
#endif
#undef TC_SOURCE
}

template <int Lane, typename V>
TC_FN void store_lane(char* p, V v) {
#if defined(__AVX512VBMI__)
  if constexpr (sizeof(V) == 64) {
    return store(p, _mm512_maskz_extracti32x4_epi32(0xf, __m512i(v), Lane));
  }
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32) {
    return store(p, _mm256_extracti128_si256(__m256i(v), Lane));
  }
#endif
  if constexpr (sizeof(V) == 16) {
    store(p, v);
  }
}

// result[i] = v[picks[i]], or 0 where picks[i] is 0x80.
#if defined(__AVX2__)
TC_FN Vector<u8, 16> pick(Vector<u8, 16> v, Vector<u8, 16> picks) {
  return Vector<u8, 16>(_mm_shuffle_epi8(__m128i(v), __m128i(picks)));
}
#elif defined(__aarch64__)
TC_FN Vector<u8, 16> pick(Vector<u8, 16> v, Vector<u8, 16> picks) {
  return Vector<u8, 16>(vqtbl1q_u8(uint8x16_t(v), uint8x16_t(picks)));
}
#endif

#if defined(__AVX512VBMI__)
TC_FN Vector<u8, 64> pick(Vector<u8, 64> v, Vector<u8, 64> picks) {
  __m512i indices = __m512i(picks);
  return Vector<u8, 64>(_mm512_maskz_permutexvar_epi8(~_mm512_movepi8_mask(indices),
                                                      indices, __m512i(v)));
}
TC_FN void store_masked(char* p, Vector<u8, 64> v, u64 mask) {
  _mm512_mask_storeu_epi8(p, mask, __m512i(v));
}
TC_FN void store_masked(char* p, Vector<u8, 16> v, u64 mask) {
  _mm_mask_storeu_epi8(p, __mmask16(mask), __m128i(v));
}
#else
// The planner asks only for full masks here.
TC_FN void store_masked(char* p, Vector<u8, 16> v, u64) {
  store(p, v);
}
#endif

#if defined(__x86_64__)
constexpr bool kStreams = true;

// Writes one aligned cache line past the caches.
TC_FN void stream_line(char* dst, const char* src) {
  for (int i = 0; i < kLineBytes; i += kVectorBytes) {
#if defined(__AVX512VBMI__)
    _mm512_stream_si512(reinterpret_cast<__m512i*>(dst + i), load<__m512i>(src + i));
#elif defined(__AVX2__)
    _mm256_stream_si256(reinterpret_cast<__m256i*>(dst + i), load<__m256i>(src + i));
#else
    _mm_stream_si128(reinterpret_cast<__m128i*>(dst + i), load<__m128i>(src + i));
#endif
  }
}
inline void finish_streaming() {
  _mm_sfence();
}
#else
// Arm cores detect whole-line writes by themselves.
constexpr bool kStreams = false;
TC_FN void stream_line(char* dst, const char* src) {
  copy_bytes<kLineBytes>(dst, src);
}
inline void finish_streaming() {}
#endif

// Streams the last `used` bytes of the line `before`, then the first of `after`.
TC_FN void join_line(char* dst, const char* before, const char* after, i64 used) {
  char both[2 * kLineBytes];
#if defined(__AVX512VBMI__)
  constexpr auto places = []<int... I>(std::integer_sequence<int, I...>) {
    return Vector<u8, 64>{I...};
  }(std::make_integer_sequence<int, 64>());
  store(both, _mm512_permutex2var_epi8(load<__m512i>(before),
                                       __m512i(places + u8(kLineBytes - used)),
                                       load<__m512i>(after)));
  stream_line(dst, both);
#else
  copy_bytes<kLineBytes>(both, before);
  copy_bytes<kLineBytes>(both + kLineBytes, after);
  stream_line(dst, both + kLineBytes - used);
#endif
}

}  // namespace
}  // namespace tcopy::cpu
