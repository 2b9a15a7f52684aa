// One of our kernels, specialised, and its source.
#pragma once

#include <string>

#include "plan/nest.h"

namespace tcopy::gpu {

#include "gpu/kernels/params.h"

enum class Api { kMetal, kCuda };

struct Program {
  enum Kernel { kLocate, kScan, kRows, kTiles, kAxes };

  Kernel kernel = kRows;
  ElementOp op{};
  Access access = kAccessAlone;
  bool fills = false;  // the source is a value
  int lanes = 1;
  Owner owner = kOwnerNone;
  bool wide = true;  // 64-bit indices
  bool bends = false;
  bool lists = false;  // the source is several buffers

  const char* function() const;
  std::string name() const;  // differs between any two programs
  std::string source(Api api) const;
};

}  // namespace tcopy::gpu
