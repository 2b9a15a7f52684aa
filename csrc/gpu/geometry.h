// Fills in the kernels' parameter structs from a bound copy.
#pragma once

#include "gpu/launch.h"
#include "plan/lower.h"

namespace tcopy::gpu {

// What a moving pair contributes to its region's record.
struct RecordPart {
  int pair;
  bool adds_offsets = true;
  int slot = -1;
  i64 unit = 0;  // with pad and chunk, as in GpuPair
  i64 pad = 0;
  i64 chunk = 1;
  Bend src{-1, kRaise};
  Bend dst{-1, kRaise};
};

// A copy kernel, its parameters, and the records that it needs.
struct Geometry {
  Program::Kernel kernel;
  int lanes = 1;
  bool sums = false;
  bool bends = false;
  Regions regions{};
  NestParams nest{};
  AxesParams axes{};
  std::vector<RecordPart> parts{};
  i64 fixed_items = 1;  // of a region, before its parts multiply them
  i64 most_items = 0;   // of all regions
};

// `nest` is shared by all regions. With `may_tile`, a transpose uses shared memory.
Geometry nest_geometry(const Copy& copy, const Motion& motion, Nest nest,
                       bool may_tile);

// For any copy. `fixed` holds the pairs that do not move.
Geometry axes_geometry(const Copy& copy, const Motion& motion, const Box& fixed,
                       i64 src_offset, i64 dst_offset);

Divisor divisor(i64 value);
// Refuses a copy whose axes do not fit a parameter struct.
void require(bool fits, const Copy& copy);
// Appends an axis's fragments to a table of kGpuDigits, of which `used` are taken.
Digits add_digits(const Copy& copy, const Axis& axis, Digit* table, int& used);

// A launch of one of our kernels, whose threads loop over any groups beyond a limit.
Launch launch_of(Program program, i64 groups, std::vector<Argument> arguments);

}  // namespace tcopy::gpu
