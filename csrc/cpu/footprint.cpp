#include "cpu/footprint.h"

#include <memory>

#include "cpu/scanner.h"

namespace tcopy::cpu {
namespace {

// A view that repeats its elements can have more coordinates than any memory.
constexpr i64 kMostCells = i64(1) << 36;

// Pages of a large calloc cost nothing until they are touched.
class Bitmap {
 public:
  explicit Bitmap(i64 bits)
      : words_(static_cast<u64*>(std::calloc(bits / 64 + 1, 8)), std::free) {
    if (!words_) {
      throw std::bad_alloc();
    }
  }

  // Whether any of bits [begin, begin + count) was set. Sets them all if `Set`.
  template <bool Set>
  bool touch(i64 begin, i64 count) {
    u64 met = 0;
    for (u64 bit = begin, end = begin + count; bit < end; bit = (bit | 63) + 1) {
      u64 mask = ~u64(0) >> (64 - std::min<u64>(end - bit, 64)) << bit % 64;
      u64& word = words_.get()[bit / 64];
      met |= word & mask;
      if (Set) {
        word |= mask;
      }
    }
    return met != 0;
  }

 private:
  std::unique_ptr<u64, void (*)(void*)> words_;
};

// One side of a copy whose strides count cells of a bitmap. `axes` lists the pairs that
// have a cell stride, outermost first.
struct Projection {
  Axis Pair::* side;
  std::vector<int> axes{};
};

Copy without_addresses(Copy copy) {
  for (Pair& pair : copy.pairs) {
    for (Axis* axis : {&pair.src, &pair.dst}) {
      axis->tiles.clear();
      axis->stride = 0;
    }
  }
  return copy;
}

// Gives the projected axes row-major strides, and returns the number of cells.
i64 number_cells(Copy& copy, const Projection& projection) {
  i64 cells = 1;
  for (int i = projection.axes.size() - 1; i >= 0; --i) {
    Pair& pair = copy.pairs[projection.axes[i]];
    (pair.*projection.side).stride = cells;
    cells = capped_product(cells, (pair.*projection.side).extent / pair.granule);
  }
  return cells;
}

template <bool Set>
bool touch_box(Bitmap& bitmap, const Copy& copy, Axis Pair::* side,
               std::span<const int> axes, const i64* counts, i64 cell) {
  while (!axes.empty() && counts[axes[0]] == 1) {
    axes = axes.subspan(1);
  }
  if (axes.empty()) {
    return bitmap.touch<Set>(cell, 1);
  }
  const Axis& axis = copy.pairs[axes[0]].*side;
  const i64 count = counts[axes[0]], stride = axis.stride * axis.step;
  if (axes.size() == 1 && std::abs(stride) == 1) {
    return bitmap.touch<Set>(stride > 0 ? cell : cell - count + 1, count);
  }
  bool met = false;
  for (i64 i = 0; i < count; ++i) {
    met |=
        touch_box<Set>(bitmap, copy, side, axes.subspan(1), counts, cell + i * stride);
  }
  return met;
}

// Touches each region's cells. With `stops`, returns true at the first that was set.
template <bool Set>
bool touch_regions(Bitmap& bitmap, const Copy& copy, Tables tables,
                   const Projection& projection, bool stops) {
  const auto& [side, axes] = projection;
  Placer placer(copy, tables);
  if (placer.fixed() >= Placer::kEmpty) {
    return false;
  }
  Scanner scanner(copy, tables, placer.varying(), 1, 1);
  const i64* starts = side == &Pair::src ? placer.box().src : placer.box().dst;
  const i64* cells = side == &Pair::src ? scanner.src : scanner.dst;
  Dims whole;
  i64 base = 0;
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    const Pair& pair = copy.pairs[p];
    whole.push_back(pair.varies() ? pair.bound() : placer.box().count[p]);
    base += pair.varies() ? 0 : starts[p] * (pair.*side).stride;
  }
  const bool points = std::ranges::all_of(axes, [&](int p) { return whole[p] == 1; });
  for (i64 first = 0; first < copy.regions; first += Scanner::kBlock) {
    i64 count = std::min(Scanner::kBlock, copy.regions - first);
    scanner.scan(first, count);
    bool met = false;
    for (i64 i = 0; i < count; ++i) {
      if (!scanner.odd[i]) {
        met |= points ? bitmap.touch<Set>(base + cells[i], 1)
                      : touch_box<Set>(bitmap, copy, side, axes, whole.begin(),
                                       base + cells[i]);
      } else if (placer.place(first + i) < Placer::kEmpty) {
        i64 cell = 0;
        for (int p : axes) {
          cell += starts[p] * (copy.pairs[p].*side).stride;
        }
        met |= touch_box<Set>(bitmap, copy, side, axes, placer.box().count, cell);
      }
    }
    if (met && stops) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool regions_overlap(const Copy& original, Tables tables, Axis Pair::* side) {
  Copy copy = without_addresses(original);
  Projection projection{side};
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    if (copy.pairs[p].varies() && (copy.pairs[p].*side).present()) {
      projection.axes.push_back(p);
    }
  }
  i64 cells = number_cells(copy, projection);
  if (cells > kMostCells) {
    return true;
  }
  Bitmap bitmap(cells);
  return touch_regions<true>(bitmap, copy, tables, projection, true);
}

bool reads_meet_writes(const Copy& original, Tables tables) {
  Copy copy = without_addresses(original);
  Projection written{&Pair::dst}, read{&Pair::src};
  for (int w = 0; w < std::ssize(copy.pairs); ++w) {
    for (int r = 0; r < std::ssize(copy.pairs); ++r) {
      const Pair &writer = copy.pairs[w], &reader = copy.pairs[r];
      bool level = w == r && writer.dst.origin.kind == Value::kCounter;
      bool same = writer.dst.label >= 0 && writer.dst.label == reader.src.label;
      if ((level || same) && (writer.varies() || reader.varies())) {
        written.axes.push_back(w);
        read.axes.push_back(r);
      }
    }
  }
  number_cells(copy, read);
  Bitmap bitmap(number_cells(copy, written));
  touch_regions<true>(bitmap, copy, tables, written, false);
  return touch_regions<false>(bitmap, copy, tables, read, true);
}

}  // namespace tcopy::cpu
