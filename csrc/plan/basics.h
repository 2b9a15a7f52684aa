// Integer names, small containers and arithmetic that the whole core uses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <new>
#include <span>
#include <stdexcept>

namespace tcopy {

using i8 = std::int8_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

#define TC_FN [[gnu::always_inline]] inline
#include "plan/fold.h"
// Needs fold.h.
#include "plan/cut.h"
#include "plan/types.h"

inline constexpr i64 kMaxInt = std::numeric_limits<i64>::max();
inline constexpr i64 kMaxInt32 = std::numeric_limits<i32>::max();

inline constexpr const char* kTypeNames[kTypeCount] = {
    "bool_", "uint8", "uint16",  "uint32",  "uint64",  "int8",     "int16",
    "int32", "int64", "float16", "float32", "float64", "bfloat16", "complex64"};

// Axes of an array or a view, those added by vmap included.
inline constexpr int kMaxRank = 32;
// A copy may pair none of its axes, and adds a few of its own.
inline constexpr int kMaxPairs = 2 * kMaxRank + 6;

// A vector of plain values that never allocates.
template <typename T, int Capacity>
class Inline {
 public:
  Inline() {}
  Inline(const Inline& other) { *this = other; }
  Inline& operator=(const Inline& other) {
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) {
      items_[i] = other.items_[i];
    }
    return *this;
  }
  bool operator==(const Inline& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& operator[](int i) { return items_[i]; }
  const T& operator[](int i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void push_back(const T& item) { new (grow()) T(item); }
  void pop_back() { --size_; }
  void truncate(int size) { size_ = size; }
  void erase(int i) {
    for (--size_; i < size_; ++i) {
      items_[i] = items_[i + 1];
    }
  }

 private:
  T* grow() {
    if (size_ == Capacity) {
      throw std::length_error("[mlx_tcopy] An array has too many axes.");
    }
    return &items_[size_++];
  }

  int size_ = 0;
  union {
    T items_[Capacity];
  };
};

// Shapes and strides.
using Dims = Inline<i64, kMaxPairs>;

// The product of two non-negative numbers, or kMaxInt where that overflows.
inline i64 capped_product(i64 a, i64 b) {
  i64 product;
  return __builtin_mul_overflow(a, b, &product) ? kMaxInt : product;
}

inline i64 capped_sum(i64 a, i64 b) {
  i64 sum;
  return __builtin_add_overflow(a, b, &sum) ? kMaxInt : sum;
}

template <typename Range>
i64 capped_product(const Range& factors) {
  i64 product = 1;
  for (i64 factor : factors) {
    product = capped_product(product, factor);
  }
  return product;
}

TC_FN i64 magnitude(i64 value) {
  return value < -kMaxInt ? kMaxInt : value < 0 ? -value : value;
}

inline i64 ceil_div(i64 a, i64 b) {
  return a / b + (a % b != 0);
}

template <typename Range>
Dims to_dims(const Range& values) {
  Dims dims;
  for (i64 value : values) {
    dims.push_back(value);
  }
  return dims;
}

inline Dims row_major_strides(Dims shape) {
  i64 stride = 1;
  for (int i = shape.size() - 1; i >= 0; --i) {
    i64 extent = shape[i];
    shape[i] = stride;
    stride = capped_product(stride, extent);
  }
  return shape;
}

}  // namespace tcopy
