// The vector kernels, as a table for each instruction set. All sizes are in bytes
// unless they say otherwise, and no pointer need be aligned.
#pragma once

#include <span>
#include <string_view>

#include "plan/basics.h"

namespace tcopy::cpu {

inline constexpr i64 kLineBytes = 64;  // of a cache line

struct Stride {
  i64 count;
  i64 src_bytes;
  i64 dst_bytes;
};

// Converts `count` contiguous elements.
using Convert = void (*)(char* dst, const char* src, i64 count);

inline constexpr int kMaxShuffleInputs = 8;

// One output vector, gathered from up to 8 input vectors.
struct ShuffleOutput {
  i64 dst_offset;
  u64 mask;  // the bytes to write
  i64 src_offsets[kMaxShuffleInputs];
  std::uint8_t picks[kMaxShuffleInputs][64];  // a byte's place in that input, or 0x80
};

// Two loops around a contiguous run.
struct Loop2d {
  i64 run;  // in elements for `convert` and `add`; inner steps a group for `shuffle`
  Stride inner;
  Stride outer;
  int src_size = 0;  // of an element
  int dst_size = 0;
  Convert convert = nullptr;
  const ShuffleOutput* outputs = nullptr;
  int output_count = 0;
};

// The ends of streamed rows that stopped inside a cache line. Each waits for the same
// row of the next block, so that the line is written whole and never read.
struct Tails {
  static constexpr i64 kCount = 2048;

  alignas(64) char last_bytes[kCount][64];
  char* ends[kCount];  // null where nothing waits
  i64 row;             // the number of the latest row within its block
  i64 rows;            // the most that there have been
  char* latest_end;
};

// The places at which a Loop2d is run, in order. Offsets are in bytes.
struct Bases {
  const char* src;
  char* dst;
  const i64* src_offsets;
  const i64* dst_offsets;
  i64 count;
  // From each place to the one worth fetching now; 0 where the caller has no advice.
  i64 src_ahead = 0;
  i64 dst_ahead = 0;
  Tails* tails = nullptr;
  // Where set, each place is one run, of this many times the Loop2d's.
  const i64* lengths = nullptr;
  bool scattered = false;  // the places follow no pattern that the hardware could learn
};

using Kernel = void (*)(const Loop2d&, const Bases&);

// A table column of origins and what the kernel does with each.
struct Column {
  const char* data;
  i64 stride;  // in elements
  i64 least;   // origins in [least, least + range] are ordinary
  u64 range;
  i64 offset_stride;
  const i64* sizes = nullptr;  // where set, each takes this much off `range`
};

// offsets[i] += origin[i] * offset_stride; irregular[i] |= origin[i] is not ordinary.
// Returns whether any is irregular.
using Locate = bool (*)(const Column&, i64 count, i64* offsets, i64* irregular);

struct Kernels {
  const char* name;
  int shuffle_bytes;  // the widest shuffle; 0 where there is none
  bool masks_stores;

  Kernel move;
  Kernel stream;  // like `move`, past the caches; null where that gains nothing
  void (*write_tails)(Tails&);
  void (*finish_streaming)();
  Kernel splat;      // the inner loop repeats one run of 1, 2, 4, 8 or 16 bytes
  Kernel transpose;  // runs of 1, 2, 4 or 8 bytes, adjacent along `outer` in the source
                     // and along `inner` in the destination
  Kernel shuffle[2][kMaxShuffleInputs + 1];  // [wider than 16 bytes][inputs]
  Kernel convert;
  Convert conversions[kTypeCount][kTypeCount];  // [from][to]
  Kernel add[kTypeCount];
  Locate locate[kTypeCount];
  void (*ramp)(i64* values, i64 count, i64 start, i64 step);  // start + i * step
};

// The tables that this processor can run, best first.
std::span<const Kernels* const> supported_kernels();

const Kernels& kernels();
void use_kernels(std::string_view name);

}  // namespace tcopy::cpu
