// Placing a region: reading its origins and sizes, and checking or clipping them.
#pragma once

#include <cstring>
#include <memory>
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

TC_FN Number read_value(Value value, i64 region, Tables tables) {
  if (value.kind == Value::kConstant) {
    return {value.number, false};
  }
  if (value.kind == Value::kTable) {
    return tables[value.number].at(region, value.column);
  }
  const i64 turn = value.number == 1 ? region : region / value.number;
  return {turn < value.column ? turn
          : value.column == 1 ? 0
                              : turn % value.column,
          false};
}

// An array of origins or sizes as a table, without its data. It has the vmap levels,
// and then broadcasts to the caller's axes.
Table table_of(const Copy& copy, const Dims& shape, const Dims& strides, Type type,
               bool has_columns);

// A region that broke a rule on one pair.
struct Fault {
  i64 region;
  int pair;
  Verdict verdict;
  Number size;
  Number origin;  // these are of the side that the verdict names
  i64 step;
  i64 extent;
};

struct Error {
  // IndexError, ValueError, RuntimeError
  enum Kind { kOutOfBounds, kInvalid, kFailure };
  std::string message;
  Kind kind;
};

Error describe(const Copy& copy, const Fault& fault);
[[noreturn]] void raise(const Error& error);

// One region after clipping: for each pair, its count and its two address indices. On
// an axis that folds, those are the start of a Track.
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

  Placer(const Placer&) = delete;

  Outcome place(i64 region) {
    Grade grade = fixed_;
    for (const Varying& varying : details_) {
      grade = is_ordinary(varying, region) ? grade : cut(varying.pair, region, grade);
    }
    if (grade == fixed_ && grade >= Grade::kOutside) {
      (fault_ = fixed_fault_).region = region;
    }
    return outcome_of(grade);
  }

  // Valid after kWhole and kClipped. The copy has the paces, extents and strides of the
  // region that was placed, and extents count granules where they fold.
  Box& box() { return box_; }
  const Copy& copy() const { return own_ ? *own_ : copy_; }
  // Valid after kFaulty.
  const Fault& fault() const { return fault_; }
  // What the pairs that never vary do to every region, unless another drops it.
  Outcome fixed() const { return outcome_of(fixed_); }
  const Inline<int, kMaxPairs>& varying() const { return varying_; }

 private:
  // A region has the greatest grade of its pairs.
  enum class Grade { kWhole, kClipped, kEmpty, kOutside, kDropped, kInvalid };
  static Outcome outcome_of(Grade grade) {
    return grade == Grade::kDropped ? kEmpty
                                    : Outcome(std::min(grade, Grade::kOutside));
  }

  // The origins at which a pair needs no cut.
  struct Varying {
    int pair;
    Span src{0, 0};
    Span dst{0, 0};
  };

  bool is_ordinary(const Varying& varying, i64 region) {
    if (varying.src.count == 0) {
      return false;
    }
    const Pair& pair = copy_.pairs[varying.pair];
    auto lies_in = [&](Span origins, Value value, i64& start) {
      const Number origin = read_value(value, region, tables_);
      start = origin.bits;
      return u64(start) - origins.first < u64(origins.count);
    };
    box_.count[varying.pair] = pair.size.number;
    return lies_in(varying.src, pair.src.origin, box_.src[varying.pair]) &&
           lies_in(varying.dst, pair.dst.origin, box_.dst[varying.pair]);
  }
  Grade cut(int p, i64 region, Grade so_far);

  const Copy& copy_;
  std::unique_ptr<Copy> own_;  // where regions differ in more than their boxes
  Tables tables_;
  Inline<int, kMaxPairs> varying_;
  Inline<Varying, kMaxPairs> details_;
  Grade fixed_ = Grade::kWhole;
  Box box_;
  Fault fault_{};
  Fault fixed_fault_{};
};

// Raises for what is wrong whatever the tables hold.
void check_host_bounds(const Copy& copy);

// Whether a side of a pair is never at fault, and drops nothing.
bool folds_any_origin(const Pair& pair, const Axis& axis);

// Whether some values in the tables would be an error.
bool can_fault(const Copy& copy);

}  // namespace tcopy
