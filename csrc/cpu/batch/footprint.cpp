// Regions that each begin past the end of the one before are apart, which one pass
// shows. Otherwise threads mark the cells of their regions in bitmaps of their own, and
// merge them. Two regions overlap if a cell is marked twice.

#include "cpu/batch/footprint.h"

#include <atomic>

#include "cpu/batch/bitmap.h"
#include "cpu/batch/scanner.h"
#include "cpu/system/threads.h"
#include "plan/lower.h"

namespace tcopy::cpu {
namespace {

// A view that repeats its elements can have more coordinates than any memory.
constexpr i64 kMostCells = i64(1) << 36;

// One side of a copy whose strides count cells of a bitmap. `axes` lists the pairs that
// have a cell stride, outermost first.
struct Projection {
  Axis Pair::* side;
  std::vector<int> axes;
};

Projection project(Copy& copy, Axis Pair::* side, const Grid& grid) {
  for (size_t p = 0; p < copy.pairs.size(); ++p) {
    (copy.pairs[p].*side).fragments.clear();
    (copy.pairs[p].*side).strides = {};
    (copy.pairs[p].*side).stride = grid.strides[p];
  }
  return {side, {grid.pairs.begin(), grid.pairs.end()}};
}

// Calls visit(first cell, length) for each row of a box. Without `starts`, the box lies
// inside its axes and begins at `cell`.
template <typename Visit>
void each_row(const Copy& copy, Axis Pair::* side, std::span<const int> axes,
              const i64* starts, const i64* counts, i64 cell, Visit& visit) {
  if (axes.empty()) {
    return visit(cell, 1);
  }
  const int p = axes[0];
  const Axis& axis = copy.pairs[p].*side;
  for (i64 done = 0; done < counts[p];) {
    const auto [index, pace, count] =
        starts ? axis.piece_of(starts[p] + done * axis.pace(), counts[p] - done)
               : Piece{0, axis.pace(), counts[p]};
    const i64 first = cell + index * axis.stride,
              stride = count > 1 ? pace * axis.stride : 1;
    if (axes.size() == 1 && std::abs(stride) == 1) {
      visit(stride > 0 ? first : first - count + 1, count);
    } else {
      for (i64 i = 0; i < count; ++i) {
        each_row(copy, side, axes.subspan(1), starts, counts, first + i * stride,
                 visit);
      }
    }
    done += count;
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
    const bool is_row = p == axes.back() && (copy.pairs[p].*side).pace() == 1;
    rows = capped_product(rows, is_row ? 1 : p == ragged ? kMaxInt : counts[p]);
  }
  auto list = [&](i64 start, i64 length) {
    stencil.starts.push_back(start);
    stencil.length = resized ? -1 : length;
  };
  if (rows <= 1024) {
    each_row(copy, side, axes, nullptr, counts.begin(), 0, list);
  }
  return stencil;
}

struct Touched {
  u64 met = 0;  // not 0 where a cell was already set
  i64 cells = 0;
};

// Touches the cells of regions [begin, end). With `stops`, up to the first that is set.
template <bool Set>
Touched touch_regions(Bitmap& bitmap, const Copy& copy, Tables tables,
                      const Projection& projection, bool stops, i64 begin, i64 end) {
  const auto& [side, axes] = projection;
  Placer placer(copy, tables);
  if (placer.fixed() >= Placer::kEmpty) {
    return {};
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
  const Stencil stencil =
      scanner.has_ordinary() ? stencil_of(copy, projection, whole, ragged) : Stencil();
  Touched touched;
  auto touch = [&](i64 cell, i64 length) {
    touched.met |= bitmap.touch<Set>(cell, length);
    touched.cells += length;
  };
  for (i64 first = begin; first < end && !(touched.met && stops); first += kStrip) {
    const i64 count = std::min(kStrip, end - first);
    const bool any_irregular = scanner.scan(first, count);
    if (!any_irregular && ragged < 0 && !stencil.starts.empty()) {
      for (i64 start : stencil.starts) {
        touched.met |=
            bitmap.touch_each<Set>(base + start, cells, count, stencil.length);
        touched.cells += count * stencil.length;
      }
    } else {
      for (i64 i = 0; i < count && !(touched.met && stops); ++i) {
        if (scanner.irregular[i]) {
          if (placer.place(first + i) < Placer::kEmpty) {
            each_row(placer.copy(), side, axes, starts, placer.box().count, 0, touch);
          }
        } else if (ragged >= 0 && (whole[ragged] = scanner.sizes[i]) == 0) {
          continue;
        } else if (stencil.starts.size() == 1) {
          touch(base + cells[i] + stencil.starts[0],
                stencil.length < 0 ? scanner.sizes[i] : stencil.length);
        } else {
          each_row(copy, side, axes, nullptr, whole.begin(), base + cells[i], touch);
        }
      }
    }
  }
  return touched;
}

// Each thread has a bitmap of its own, so more of them pay only where merging those is
// less work than the rows are.
int bitmap_threads(const Copy& copy, const Projection& projection, i64 cells) {
  constexpr double kRowCostBytes = 24;
  double rows = copy.regions;
  for (int p : projection.axes) {
    const Pair& pair = copy.pairs[p];
    rows *= p == projection.axes.back() || pair.size.varies() ? 1 : pair.bound();
  }
  return std::clamp<double>(rows / (cells / 256 + 1), 1,
                            threads_for(kRowCostBytes * rows));
}

// Sets the cells of all regions in `bitmap`.
Touched mark(Bitmap& bitmap, i64 cells, const Copy& copy, Tables tables,
             const Projection& projection, bool stops) {
  const int parts = bitmap_threads(copy, projection, cells);
  std::vector<Touched> touched(parts);
  std::vector<std::optional<Bitmap>> others(parts);
  parallel_ranges(copy.regions, parts, [&](int part, i64 begin, i64 end) {
    touched[part] =
        touch_regions<true>(part == 0 ? bitmap : others[part].emplace(cells), copy,
                            tables, projection, stops, begin, end);
  });
  Touched& all = touched[0];
  for (int part = 1; part < parts && !(all.met && stops); ++part) {
    all.met |= touched[part].met | bitmap.merge(*others[part]);
    all.cells += touched[part].cells;
  }
  return all;
}

// Regions of which each begins past the last cell of the one before.
struct Ascent {
  i64 first_cell = 0;
  i64 last_cell = -1;
  i64 cells = 0;
};

// Any other order shows itself within a few regions.
std::optional<Ascent> ascent_of(const Copy& copy, Tables tables,
                                const Projection& projection, i64 begin, i64 end) {
  const auto& [side, axes] = projection;
  Scanner scanner(copy, tables, motion_of(copy).moving, 1, 1);
  const i64* cells = side == &Pair::src ? scanner.src : scanner.dst;
  i64 reach = 0, per_size = 0, unit_cells = 1;
  for (int p : axes) {
    const Axis& axis = copy.pairs[p].*side;
    if (axis.pace() != 1 || !scanner.has_ordinary()) {
      return std::nullopt;
    }
    const bool ragged = p == scanner.ragged();
    reach += ((ragged ? 0 : copy.pairs[p].bound()) - 1) * axis.stride;
    per_size += ragged * axis.stride;
    unit_cells *= ragged ? 1 : copy.pairs[p].bound();
  }
  if (scanner.ragged() >= 0 && per_size == 0) {
    return std::nullopt;
  }
  Ascent ascent;
  for (i64 first = begin; first < end; first += kStrip) {
    const i64 count = std::min(kStrip, end - first);
    if (scanner.scan(first, count)) {
      return std::nullopt;
    }
    bool rising = true;
    i64 last_cell = ascent.last_cell, units = 0;
    for (i64 i = 0; i < count; ++i) {
      rising &= cells[i] > last_cell;
      last_cell =
          std::max(cells[i] - 1, cells[i] + reach + per_size * scanner.sizes[i]);
      units += scanner.sizes[i];
    }
    if (!rising) {
      return std::nullopt;
    }
    ascent = {first == begin ? cells[0] : ascent.first_cell, last_cell,
              ascent.cells + unit_cells * (per_size ? units : count)};
  }
  return ascent;
}

// The cells of a batch that ascends throughout, as a packed one does.
std::optional<i64> ascending_cells(const Copy& copy, Tables tables,
                                   const Projection& projection) {
  std::vector<std::optional<Ascent>> parts(
      std::min<i64>(scan_threads(copy), copy.regions));
  parallel_ranges(copy.regions, parts.size(), [&](int part, i64 begin, i64 end) {
    parts[part] = ascent_of(copy, tables, projection, begin, end);
  });
  Ascent all;
  for (const std::optional<Ascent>& part : parts) {
    if (!part || part->first_cell <= all.last_cell) {
      return std::nullopt;
    }
    all.last_cell = part->last_cell;
    all.cells += part->cells;
  }
  return all.cells;
}

}  // namespace

std::optional<i64> Footprints::elements_if_apart(const Copy& original,
                                                 Axis Pair::* side) {
  const Tables tables = this->tables();
  Placer placer(original, tables);
  if (placer.fixed() >= Placer::kEmpty) {
    return 0;
  }
  Copy copy = original;
  const Grid grid = grid_of(copy, side);
  const Projection projection = project(copy, side, grid);
  const i64 cells = grid.cells;
  i64 cell_elements = 1;
  for (int p = 0; p < std::ssize(copy.pairs); ++p) {
    if ((copy.pairs[p].*side).present() && !copy.pairs[p].varies()) {
      cell_elements = capped_product(cell_elements, placer.box().count[p]);
    }
  }
  if (cells == 0) {
    return 0;
  }
  if (cells > kMostCells) {
    return std::nullopt;
  }
  std::optional<i64> held = ascending_cells(copy, tables, projection);
  if (!held) {
    Bitmap bitmap(cells);
    const Touched touched = mark(bitmap, cells, copy, tables, projection, true);
    if (touched.met) {
      return std::nullopt;
    }
    held = touched.cells;
  }
  return capped_product(*held, cell_elements);
}

bool Footprints::reads_meet_writes(const Copy& original) {
  const Tables tables = this->tables();
  Copy copy = original;
  Inline<int, kMaxPairs> writers, readers;
  for (int w = 0; w < std::ssize(copy.pairs); ++w) {
    for (int r = 0; r < std::ssize(copy.pairs); ++r) {
      const Pair &writer = copy.pairs[w], &reader = copy.pairs[r];
      bool level = w == r && writer.dst.origin.kind == Value::kCounter;
      bool same = writer.dst.label >= 0 && writer.dst.label == reader.src.label;
      if ((level || same) && (writer.varies() || reader.varies())) {
        writers.push_back(w);
        readers.push_back(r);
      }
    }
  }
  const Grid grid = grid_over(copy, &Pair::dst, writers);
  const i64 cells = grid.cells;
  const Projection written = project(copy, &Pair::dst, grid),
                   read =
                       project(copy, &Pair::src, grid_over(copy, &Pair::src, readers));
  Bitmap bitmap(cells);
  mark(bitmap, cells, copy, tables, written, false);
  std::atomic<bool> met = false;
  parallel_ranges(
      copy.regions, bitmap_threads(copy, read, 0), [&](int, i64 begin, i64 end) {
        if (touch_regions<false>(bitmap, copy, tables, read, true, begin, end).met) {
          met = true;
        }
      });
  return met;
}

}  // namespace tcopy::cpu
