// Conversions and sums, as plain loops that the compiler vectorizes. Values follow
// MLX's astype and add: the half types go through float.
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

template <Type T>
TC_FN Stored<T> sum(Stored<T> a, Stored<T> b) {
  if constexpr (T == kComplex64) {
    return {a.real + b.real, a.imag + b.imag};
  } else {
    return element<T>(number<T>(a) + number<T>(b));
  }
}

// Compilers do not reach x86's half conversions from scalar code.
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

template <Type From, Type To>
[[gnu::noinline]] void convert_run(char* __restrict dst, const char* __restrict src,
                                   i64 count) {
  constexpr i64 in = size_of(From), out = size_of(To);
  i64 i = 0;
#if defined(__F16C__)
  if constexpr (From == kFloat16 && To == kFloat32) {
    for (; i + kHalves <= count; i += kHalves) {
      store(dst + i * out, load_halves(src + i * in));
    }
  } else if constexpr (From == kFloat32 && To == kFloat16) {
    for (; i + kHalves <= count; i += kHalves) {
      store_halves(dst + i * out, load<Floats>(src + i * in));
    }
  } else if constexpr (From == kFloat16 || (To == kFloat16 && From != kComplex64)) {
    constexpr i64 kChunk = 512;
    alignas(kLineBytes) char floats[kChunk * sizeof(float)];
    for (; i < count; i += kChunk) {
      convert_run<From, kFloat32>(floats, src + i * in, smaller(kChunk, count - i));
      convert_run<kFloat32, To>(dst + i * out, floats, smaller(kChunk, count - i));
    }
    return;
  }
#endif
  for (; i < count; ++i) {
    auto x = load<Stored<From>>(src + i * in);
    if constexpr (From == kComplex64 && To == kBool) {
      store(dst + i, u8((x.real != 0) | (x.imag != 0)));
    } else {
      store(dst + i * out, element<To>(number<From>(x)));
    }
  }
}

// Calls a function on contiguous elements, in pieces that keep fetching evenly spread.
void each_piece(const Block& block, const Sites& sites, Convert function) {
  if (sites.lengths) {
    return each_ragged_run(block, sites, function);
  }
  const i64 count = block.run, in = block.src_size, out = block.dst_size;
  const i64 src_ahead = sites.src_ahead, dst_ahead = sites.dst_ahead;
  const i64 piece =
      src_ahead != 0 || dst_ahead != 0 ? 1024 / (in > out ? in : out) : count;
  each_run(block, sites, count * in, true, [=](char* dst, const char* src) TC_LAMBDA {
    for (i64 i = 0; i < count; i += piece) {
      const i64 size = smaller(piece, count - i);
      prefetch_run(src + i * in, size * in, src_ahead);
      prefetch_run(dst + i * out, size * out, dst_ahead);
      function(dst + i * out, src + i * in, size);
    }
  });
}

void convert(const Block& block, const Sites& sites) {
  each_piece(block, sites, block.convert);
}

template <Type T>
TC_FN void add_one(char* dst, const char* src) {
  store(dst, sum<T>(load<Stored<T>>(dst), load<Stored<T>>(src)));
}

template <Type T>
[[gnu::noinline]] void add_run(char* __restrict dst, const char* __restrict src,
                               i64 count) {
  i64 i = 0;
#if defined(__F16C__)
  for (; T == kFloat16 && i + kHalves <= count; i += kHalves) {
    store_halves(dst + 2 * i, load_halves(dst + 2 * i) + load_halves(src + 2 * i));
  }
#endif
  for (; i < count; ++i) {
    add_one<T>(dst + i * size_of(T), src + i * size_of(T));
  }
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
  add_one<T>(dst, parts);
}

template <Type T>
void add(const Block& block, const Sites& sites) {
  const i64 count = block.run;
  if (count > 1 || sites.lengths) {
    each_piece(block, sites, add_run<T>);
  } else if (const Stride inner = block.inner; inner.count > 32 &&
                                               inner.dst_bytes == 0 &&
                                               inner.src_bytes == size_of(T)) {
    const Block rows{1, block.outer, {1, 0, 0}};
    each_run(rows, sites, 1, true, [=](char* dst, const char* src) TC_LAMBDA {
      add_total<T>(dst, src, inner.count);
    });
  } else {
    each_run(block, sites, 1, true,
             [](char* dst, const char* src) TC_LAMBDA { add_one<T>(dst, src); });
  }
}

template <Type T>
bool locate(const Column& column, i64 count, i64* __restrict offsets,
            i64* __restrict odd) {
  const char* data = column.data;
  const u64 least = column.least, range = column.range, scale = column.offset_stride;
  i64 any = 0;
  auto visit = [&](i64 step, const i64* sizes) TC_LAMBDA {
    for (i64 i = 0; i < count; ++i) {
      u64 origin = load<Stored<T>>(data + i * step * size_of(T));
      i64 outside = origin - least > range - (sizes ? sizes[i] : 0);
      offsets[i] = u64(offsets[i]) + origin * scale;
      odd[i] |= outside;
      any |= outside;
    }
  };
  if (column.stride == 1) {
    prefetch_run(data, count * size_of(T), count * size_of(T));
  }
  if (column.stride != 1) {
    visit(column.stride, column.sizes);
  } else if (column.sizes) {
    visit(1, column.sizes);
  } else {
    visit(1, nullptr);
  }
  return any;
}

}  // namespace
}  // namespace tcopy::cpu
