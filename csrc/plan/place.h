// Placing a region: reading its origins and sizes, and checking or clipping them.
#pragma once

#include <cstring>
#include <optional>
#include <string>

#include "plan/copy.h"

namespace tcopy {

// Calls f with a value of the C++ type of an integer Type.
template <typename F>
[[gnu::always_inline]] inline auto with_integer(Type type, F&& f) {
  switch (type) {
    case kInt32:
      return f(i32());
    case kInt64:
      return f(i64());
    case kUint32:
      return f(u32());
    case kUint64:
      return f(u64());
    case kInt16:
      return f(std::int16_t());
    case kUint16:
      return f(std::uint16_t());
    case kInt8:
      return f(std::int8_t());
    default:
      return f(std::uint8_t());
  }
}

// Origins or sizes. Strides are in elements.
struct Table {
  const char* data = nullptr;  // null where the host cannot read them
  Type type = kInt64;
  Axis regions{};  // a region's number is tiled by the vmap levels
  i64 column_stride = 0;

  Number at(i64 region, int column) const {
    i64 index = regions.offset_of(region) + column * column_stride;
    i64 bits = with_integer(type, [&]<typename T>(T value) {
      std::memcpy(&value, data + index * i64(sizeof(T)), sizeof(T));
      return i64(value);
    });
    return {bits, type == kUint64};
  }
};

using Tables = std::span<const Table>;

// An array of origins or sizes as a table, without its data. Its leading axes are the
// batch's, and broadcast.
Table table_of(const Copy& copy, const Dims& shape, const Dims& strides, Type type,
               bool has_columns);

// A region that broke a rule on one pair.
struct Fault {
  i64 region;
  int pair;
  Verdict verdict;
  Number origin;  // on the side that the verdict names
  Number size;
};

struct Error {
  // IndexError, ValueError, RuntimeError
  enum Kind { kOutOfBounds, kInvalid, kFailure };
  std::string message;
  Kind kind;
};

Error describe(const Copy& copy, const Fault& fault);
[[noreturn]] void raise(const Error& error);

// One region after clipping: for each pair, its count and its two address indices.
struct Box {
  i64 count[kMaxPairs];
  i64 src[kMaxPairs];
  i64 dst[kMaxPairs];
};

i64 element_count(const Copy& copy, const Box& box);

// Places the regions of one copy, one at a time. Pairs that never vary are cut once.
class Placer {
 public:
  enum Outcome { kWhole, kClipped, kEmpty, kFaulty };

  Placer(const Copy& copy, Tables tables);

  Outcome place(i64 region) {
    Outcome outcome = fixed_;
    for (int p : varying_) {
      outcome = std::max(outcome, cut(p, region));
      if (outcome == kFaulty) {
        break;
      }
    }
    return outcome;
  }

  // Valid after kWhole and kClipped.
  Box& box() { return box_; }
  // Valid after kFaulty.
  const Fault& fault() const { return fault_; }
  // What the pairs that never vary do to every region.
  Outcome fixed() const { return fixed_; }
  const Inline<int, kMaxPairs>& varying() const { return varying_; }

 private:
  Outcome cut(int p, i64 region);

  const Copy& copy_;
  Tables tables_;
  Inline<int, kMaxPairs> varying_;
  Outcome fixed_ = kWhole;
  Box box_;
  Fault fault_{};
};

// Raises for what is wrong whatever the tables hold.
void check_host_bounds(const Copy& copy);

}  // namespace tcopy
