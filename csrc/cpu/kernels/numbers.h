// Elements as numbers. As in MLX's astype and add, the half types go through float.
#pragma once

#include <tuple>

#include "cpu/kernels/vector.h"

namespace tcopy::cpu {
namespace {

struct Complex {
  float real, imag;
};

template <Type T>
using Stored =
    std::tuple_element_t<T, std::tuple<u8, u8, u16, u32, u64, std::int8_t, std::int16_t,
                                       i32, i64, u16, float, double, u16, Complex>>;

template <typename To, typename From>
TC_FN To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

#if defined(__aarch64__)
TC_FN float from_half(u16 h) {
  return bits_as<__fp16>(h);
}
// From double this rounds once, as MLX does on Arm.
template <typename T>
TC_FN u16 to_half(T x) {
  using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
  __fp16 half = Wide(x);
  return __builtin_bit_cast(u16, half);
}
#elif defined(__F16C__)
TC_FN float from_half(u16 h) {
  return _cvtsh_ss(h);
}
TC_FN u16 to_half(float x) {
  return _cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT);
}
#else
TC_FN float from_half(u16 h) {
  u32 size = h & 0x7fff;
  // A subnormal counts units of 2^-24, which is the last place of 0.5.
  u32 small = bits_as<u32>(bits_as<float>(0x3f000000 | size) - 0.5f);
  u32 normal = (size << 13) + (size >= 0x7c00 ? 224u << 23 : 112u << 23);
  return bits_as<float>((size < 0x400 ? small : normal) | u32(h & 0x8000) << 16);
}
TC_FN u16 to_half(float x) {
  u32 size = bits_as<u32>(x) & 0x7fffffff;
  u32 small = bits_as<u32>(bits_as<float>(size) + 0.5f) & 0x7ff;
  u32 normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  u32 large = size > 0x7f800000 ? 0x7e00 : 0x7c00;
  return (size < 113u << 23   ? small
          : size < 143u << 23 ? normal
                              : large) |
         (bits_as<u32>(x) >> 16 & 0x8000);
}
#endif

TC_FN u16 to_bfloat(float x) {
  u32 bits = bits_as<u32>(x);
  return (x != x ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// The real number that an element stands for.
template <Type T>
TC_FN auto number(Stored<T> x) {
  if constexpr (T == kBool) {
    return u8(x != 0);
  } else if constexpr (T == kFloat16) {
    return from_half(x);
  } else if constexpr (T == kBfloat16) {
    return bits_as<float>(u32(x) << 16);
  } else if constexpr (T == kComplex64) {
    return x.real;
  } else {
    return x;
  }
}

template <Type T, typename N>
TC_FN Stored<T> element(N x) {
  if constexpr (T == kBool) {
    return x != 0;
  } else if constexpr (T == kFloat16) {
    return to_half(x);
  } else if constexpr (T == kBfloat16) {
    return to_bfloat(float(x));
  } else if constexpr (T == kComplex64) {
    return {float(x), 0.0f};
  } else {
    return Stored<T>(x);
  }
}

// Compilers do not vectorize x86's half conversions.
#if defined(__F16C__)
constexpr i64 kHalves = kVectorBytes / 4;
using Floats = Vector<float, kVectorBytes>;
#if defined(__AVX512VBMI__)
TC_FN Floats load_halves(const char* p) {
  return _mm512_maskz_cvtph_ps(0xffff, load<__m256i>(p));
}
TC_FN void store_halves(char* p, Floats v) {
  store(p, _mm512_maskz_cvtps_ph(0xffff, v, _MM_FROUND_TO_NEAREST_INT));
}
#else
TC_FN Floats load_halves(const char* p) {
  return _mm256_cvtph_ps(load<__m128i>(p));
}
TC_FN void store_halves(char* p, Floats v) {
  store(p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
#endif
#endif

}  // namespace
}  // namespace tcopy::cpu
