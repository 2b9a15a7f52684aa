// Conversions, as plain loops that the compiler vectorizes.
#pragma once

#include "cpu/kernels/loops.h"
#include "cpu/kernels/numbers.h"

namespace tcopy::cpu {
namespace {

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
void each_piece(const Loop2d& loop, const Bases& bases, Convert function) {
  if (bases.lengths) {
    return each_ragged_run(loop, bases, loop.src_size, function);
  }
  const i64 count = loop.run, in = loop.src_size, out = loop.dst_size;
  const i64 src_ahead = bases.src_ahead, dst_ahead = bases.dst_ahead;
  const i64 piece =
      src_ahead != 0 || dst_ahead != 0 ? 1024 / (in > out ? in : out) : count;
  each_run(loop, bases, count * in, true, [=](char* dst, const char* src) TC_LAMBDA {
    for (i64 i = 0; i < count; i += piece) {
      const i64 size = smaller(piece, count - i);
      prefetch_run(src + i * in, size * in, src_ahead);
      prefetch_run(dst + i * out, size * out, dst_ahead);
      function(dst + i * out, src + i * in, size);
    }
  });
}

void convert(const Loop2d& loop, const Bases& bases) {
  each_piece(loop, bases, loop.convert);
}

}  // namespace
}  // namespace tcopy::cpu
