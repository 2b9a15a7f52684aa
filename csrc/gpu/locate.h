// The launches that place the regions for a copy kernel.
#pragma once

#include "gpu/geometry.h"

namespace tcopy::gpu {

// They write the records to `record_buffer`. Offsets in the records count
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

}  // namespace tcopy::gpu
