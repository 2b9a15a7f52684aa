// Runs a planned byte shuffle (see cpu/shuffle_plan.h). The inner loop is taken a group
// at a time, and its last group overlaps the one before.
#pragma once

#include "cpu/kernels/loops.h"

namespace tcopy::cpu {
namespace {

template <int Width, int Inputs>
void shuffle(const Loop2d& loop, const Bases& bases) {
  using V = Vector<u8, Width>;
  const Stride inner = loop.inner, outer = loop.outer;
  const i64 group = loop.run, src_ahead = bases.src_ahead, dst_ahead = bases.dst_ahead;
  each_base(bases, 1, true, [&](char* dst, const char* src) TC_LAMBDA {
    for (int k = 0; k < loop.output_count; ++k) {
      const ShuffleOutput& output = loop.outputs[k];
      const u64 mask = output.mask;
      V picks[Inputs];
      i64 offsets[Inputs];
      for (int n = 0; n < Inputs; ++n) {
        picks[n] = load<V>(output.picks[n]);
        offsets[n] = output.src_offsets[n];
      }
      const i64 dst_offset = output.dst_offset;
      auto gather = [&](i64 o, i64 g) TC_LAMBDA {
        const i64 i = smaller(g, inner.count - group);
        const char* s = src + (o * outer.src_bytes + i * inner.src_bytes);
        char* d = dst + (o * outer.dst_bytes + i * inner.dst_bytes + dst_offset);
        V result{};
        for (int n = 0; n < Inputs; ++n) {
          prefetch(s, offsets[n] + src_ahead);
          result |= pick(load<V>(s + offsets[n]), picks[n]);
        }

        prefetch(d, dst_ahead);
        store_masked(d, result, mask);
      };
      if (inner.count > group * outer.count) {
        for (i64 o = 0; o < outer.count; ++o) {
          for (i64 g = 0; g < inner.count; g += group) {
            gather(o, g);
          }
        }
      } else {
        for (i64 g = 0; g < inner.count; g += group) {
          for (i64 o = 0; o < outer.count; ++o) {
            gather(o, g);
          }
        }
      }
    }
  });
}

template <int Width>
constexpr void list_shuffles(Kernel (&by_inputs)[kMaxShuffleInputs + 1]) {
  if constexpr (Width <= kShuffleBytes) {
    by_inputs[1] = shuffle<Width, 1>;
    by_inputs[2] = shuffle<Width, 2>;
    by_inputs[3] = shuffle<Width, 3>;
    by_inputs[4] = shuffle<Width, 4>;
    by_inputs[5] = by_inputs[6] = shuffle<Width, 6>;
    by_inputs[7] = by_inputs[8] = shuffle<Width, 8>;
  }
}

}  // namespace
}  // namespace tcopy::cpu
