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
};

// A copy kernel, its parameters, and the records that it needs.
struct Geometry {
  Program::Kernel kernel;
  int lanes = 1;
  bool sums = false;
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

// The launches that write the records, to `record_buffer`. Offsets in the records count
// in `word` elements and start from the two given here, and `shape` follows the first
// record.
struct Locating {
  const Copy& copy;
  std::span<const TableRef> tables;
  int record_buffer;
  bool reports;
  struct {
    i64 word = 1, src_offset = 0, dst_offset = 0;
    std::vector<i32> shape{};
  } dynamic{};
};
void add_locate(std::vector<Launch>& launches, const Locating& locating,
                const Geometry& geometry);

// A launch of one of our kernels, whose threads loop over any groups beyond a limit.
Launch launch_of(Program program, i64 groups, std::vector<Argument> arguments);

}  // namespace tcopy::gpu
