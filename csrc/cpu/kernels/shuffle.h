// Runs a planned byte shuffle (see cpu/shuffle_plan.h). The inner loop is taken a group
// at a time, and its last group overlaps the one before.
#pragma once

#include "cpu/kernels/vector.h"

namespace tcopy::cpu {
namespace {

template <int Width, int Inputs>
void shuffle(const Block& block, const Sites& sites) {
  using V = Vector<u8, Width>;
  const Stride inner = block.inner, outer = block.outer;
  const i64 group = block.run;
  each_site(sites, 1, true, [&](char* dst, const char* src) TC_LAMBDA {
    for (int k = 0; k < block.output_count; ++k) {
      const ShuffleOutput& output = block.outputs[k];
      const u64 mask = output.mask;
      V picks[Inputs];
      i64 offsets[Inputs];
      for (int n = 0; n < Inputs; ++n) {
        picks[n] = load<V>(output.picks[n]);
        offsets[n] = output.src_offsets[n];
      }
      for (i64 o = 0; o < outer.count; ++o) {
        const i64 row = o * outer.dst_bytes + output.dst_offset;
        for (i64 g = 0; g < inner.count; g += group) {
          i64 i = smaller(g, inner.count - group);
          const char* s = src + (o * outer.src_bytes + i * inner.src_bytes);
          V result{};
          for (int n = 0; n < Inputs; ++n) {
            result |= pick(load<V>(s + offsets[n]), picks[n]);
          }
          store_masked(dst + (row + i * inner.dst_bytes), result, mask);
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
