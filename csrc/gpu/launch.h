// A GPU's work as plain data. It is decided here, on any machine, and an encoder only
// replays it, in order, with each launch seeing what the earlier ones wrote.
#pragma once

#include <array>

#include "gpu/program.h"
#include "plan/job.h"

namespace tcopy::gpu {

// Sizes at which the launches change. Tests lower them, to keep their arrays small.
struct Limits {
  i64 narrow_elements = kMaxInt32 - 64;  // what 32-bit indices reach
  i64 many_elements = 1 << 16;           // below this, a thread takes one
  i64 grid_side = 1 << 20;
};
inline constexpr Limits kTinyLimits{200, 16, 3};
inline Limits limits;

inline Type unsigned_of(int size) {
  return size == 1 ? kUint8 : size == 2 ? kUint16 : size == 4 ? kUint32 : kUint64;
}

// A zeroed FaultRecord that the host can read once the work is done.
inline constexpr int kFaultBuffer = -2;

struct Argument {
  enum Kind { kBytes, kInput, kOutput };

  int index;
  Kind kind;
  Memory memory{};
  std::string bytes{};
};

template <typename T>
Argument bytes_argument(int index, const T* values, size_t count = 1) {
  return {index,
          Argument::kBytes,
          {},
          {reinterpret_cast<const char*>(values), count * sizeof(T)}};
}

struct Launch {
  std::string stock{};  // the name of a kernel in mlx.metallib, or empty for `program`
  Program program{};
  std::vector<Argument> arguments{};  // for our kernels, in the order of their indices
  std::array<u64, 3> threads{1, 1, 1};
  std::array<u64, 3> group{1, 1, 1};
};

}  // namespace tcopy::gpu
