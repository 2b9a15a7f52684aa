#include "cpu/footprint.h"

#include <memory>

#include "cpu/scanner.h"
#include "plan/lower.h"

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

  // Those of bits [begin, begin + count) that were set, folded into a word. Sets them
  // all if `Set`.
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

  // The same for `count` rows of one length, at `base` plus each of `begins`.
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

// Calls visit(first cell, length) for each row of a box.
template <typename Visit>
void each_row(const Copy& copy, Axis Pair::* side, std::span<const int> axes,
              const i64* counts, i64 cell, Visit& visit) {
  while (!axes.empty() && counts[axes[0]] == 1) {
    axes = axes.subspan(1);
  }
  if (axes.empty()) {
    return visit(cell, 1);
  }
  const Axis& axis = copy.pairs[axes[0]].*side;
  const i64 count = counts[axes[0]], stride = axis.stride * axis.step;
  if (axes.size() == 1 && std::abs(stride) == 1) {
    return visit(stride > 0 ? cell : cell - count + 1, count);
  }
  for (i64 i = 0; i < count; ++i) {
    each_row(copy, side, axes.subspan(1), counts, cell + i * stride, visit);
  }
}

// The rows that every ordinary region has, from its first cell.
struct Stencil {
  std::vector<i64> starts;
  i64 length = 0;  // or -1 for each region's own size
};

// Has no starts where regions differ in their rows, or have too many to list.
Stencil stencil_of(const Copy& copy, const Projection& projection, Dims counts,
                   int ragged) {
  const auto& [side, axes] = projection;
  Stencil stencil;
  const bool resized = std::ranges::count(axes, ragged);
  i64 rows = 1;
  for (int p : axes) {
    const bool is_row = p == axes.back() && (copy.pairs[p].*side).step == 1;
    rows = capped_product(rows, is_row ? 1 : p == ragged ? kMaxInt : counts[p]);
  }
  auto list = [&](i64 start, i64 length) {
    stencil.starts.push_back(start);
    stencil.length = resized ? -1 : length;
  };
  if (rows <= 1024) {
    each_row(copy, side, axes, counts.begin(), 0, list);
  }
  return stencil;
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
  const int ragged = scanner.ragged();
  const Stencil stencil = stencil_of(copy, projection, whole, ragged);
  u64 met = 0;
  auto touch = [&](i64 cell, i64 length) { met |= bitmap.touch<Set>(cell, length); };
  for (i64 first = 0; first < copy.regions; first += Scanner::kBlock) {
    const i64 count = std::min(Scanner::kBlock, copy.regions - first);
    const bool any_odd = scanner.scan(first, count);
    if (!any_odd && ragged < 0 && !stencil.starts.empty()) {
      for (i64 start : stencil.starts) {
        met |= bitmap.touch_each<Set>(base + start, cells, count, stencil.length);
      }
    } else {
      for (i64 i = 0; i < count; ++i) {
        if (scanner.odd[i]) {
          if (placer.place(first + i) < Placer::kEmpty) {
            i64 cell = 0;
            for (int p : axes) {
              cell += starts[p] * (copy.pairs[p].*side).stride;
            }
            each_row(copy, side, axes, placer.box().count, cell, touch);
          }
        } else if (ragged >= 0 && (whole[ragged] = scanner.sizes[i]) == 0) {
          continue;
        } else if (stencil.starts.size() == 1) {
          touch(base + cells[i] + stencil.starts[0],
                stencil.length < 0 ? scanner.sizes[i] : stencil.length);
        } else {
          each_row(copy, side, axes, whole.begin(), base + cells[i], touch);
        }
      }
    }
    if (met && stops) {
      return true;
    }
  }
  return false;
}

// Whether each region begins past the last cell of the one before, as those of a packed
// batch do. Any other order shows itself within a few regions.
bool ascend(const Copy& copy, Tables tables, const Projection& projection) {
  const auto& [side, axes] = projection;
  Scanner scanner(copy, tables, motion_of(copy).moving, 1, 1);
  const i64* cells = side == &Pair::src ? scanner.src : scanner.dst;
  i64 reach = 0, per_size = 0;
  for (int p : axes) {
    const Axis& axis = copy.pairs[p].*side;
    if (axis.step != 1) {
      return false;
    }
    const bool ragged = p == scanner.ragged();
    reach += ((ragged ? 0 : copy.pairs[p].bound()) - 1) * axis.stride;
    per_size += ragged * axis.stride;
  }
  for (i64 first = 0, last_cell = -1; first < copy.regions; first += Scanner::kBlock) {
    const i64 count = std::min(Scanner::kBlock, copy.regions - first);
    if (scanner.scan(first, count)) {
      return false;
    }
    bool rising = true;
    for (i64 i = 0; i < count; ++i) {
      rising &= cells[i] > last_cell;
      last_cell =
          std::max(cells[i] - 1,
                   cells[i] + reach + (per_size ? per_size * scanner.sizes[i] : 0));
    }
    if (!rising) {
      return false;
    }
  }
  return true;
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
  if (ascend(copy, tables, projection)) {
    return false;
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
