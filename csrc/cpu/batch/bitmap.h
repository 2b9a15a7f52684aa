// A set of cells. Pages of a large calloc cost nothing until they are touched.
#pragma once

#include <bit>
#include <memory>

#include "plan/basics.h"

namespace tcopy::cpu {

class Bitmap {
 public:
  explicit Bitmap(i64 bits)
      : size_(bits / 64 + 2),
        words_(static_cast<u64*>(std::calloc(size_, 8)), std::free) {
    if (!words_) {
      throw std::bad_alloc();
    }
  }

  // Not 0 if any of bits [begin, begin + count) was set. Sets them all if `Set`.
  template <bool Set>
  u64 touch(u64 begin, u64 count) {
    u64 met = 0;
    for (u64 bit = begin, end = begin + count; bit < end; bit = (bit | 63) + 1) {
      u64 mask = ~u64(0) >> (64 - std::min<u64>(end - bit, 64)) << bit % 64;
      u64& word = words_.get()[bit / 64];
      met |= word & mask;
      if (Set) {
        word |= mask;
      }
    }
    return met;
  }

  bool has(u64 bit) const { return window(bit) & 1; }

  // How many of bits [begin, begin + count) are like the first, up to one that is not.
  i64 run(u64 begin, i64 count) const {
    i64 length = 0;
    for (int step = 64; length < count && step == 64; length += step) {
      step = std::countr_zero(window(begin + length) ^ -u64(has(begin)));
    }
    return std::min(length, count);
  }

  // Whether `count` bits from `a` equal those from `b`.
  bool same(u64 a, u64 b, i64 count) const {
    u64 unlike = 0;
    for (i64 i = 0; i < count && !unlike; i += 64) {
      unlike = (window(a + i) ^ window(b + i)) << std::max<i64>(i + 64 - count, 0);
    }
    return !unlike;
  }

  // As touch(), for `count` rows of one length, at `base` plus each of `begins`.
  template <bool Set>
  u64 touch_each(i64 base, const i64* begins, i64 count, i64 length) {
    u64 met = 0;
    for (i64 i = 0; i < count; ++i) {
      __builtin_prefetch(words_.get() + u64(base + begins[i]) / 64);
    }
    for (i64 i = 0; i < count; ++i) {
      met |= length == 1 ? touch<Set>(base + begins[i], 1)
                         : touch<Set>(base + begins[i], length);
    }
    return met;
  }

  // As touch(), for the bits that are set in another of this size.
  u64 merge(const Bitmap& other) {
    u64 met = 0, *ours = words_.get();
    const u64* theirs = other.words_.get();
    for (i64 i = 0, size = size_; i < size; ++i) {
      met |= ours[i] & theirs[i];
      ours[i] |= theirs[i];
    }
    return met;
  }

 private:
  u64 window(u64 bit) const {
    const u64* word = words_.get() + bit / 64;
    return word[0] >> bit % 64 | word[1] << 1 << (63 - bit % 64);
  }

  i64 size_;
  std::unique_ptr<u64, void (*)(void*)> words_;
};

}  // namespace tcopy::cpu
