#include "cpu/pipeline.h"

#include <bit>

#include "cpu/threads.h"

namespace tcopy::cpu {
namespace {

constexpr i64 kLineBytes = 64;
constexpr i64 kLongRunBytes = 256;  // worth a call, or a streaming store, of its own
constexpr i64 kZeroOffset = 0;
i64 tune(const char* name, i64 value) {
  const char* s = getenv(name);
  return s ? atoll(s) : value;
}

// Two line-aligned buffers of this thread's.
char* scratch(i64 bytes) {
  struct alignas(kLineBytes) Line {
    char bytes[kLineBytes];
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) * kLineBytes < bytes) {
    lines.resize(ceil_div(bytes, kLineBytes));
  }
  return lines.front().bytes;
}

// The elements that one side holds contiguously, over the innermost loops.
i64 contiguous_run(const Loops& loops, i64 Loop::* stride) {
  i64 run = 1;
  for (int i = loops.size() - 1; i >= 0 && loops[i].*stride == run; --i) {
    run *= loops[i].extent;
    if (!loops[i].fixed()) {
      break;
    }
  }
  return run;
}

}  // namespace

Pipeline::Pipeline(const Loops& loops, const Mode& mode) : loops_(loops), mode_(mode) {
  i64 elements = 1;
  for (const Loop& loop : loops) {
    tile_.push_back(loop.extent);
    elements = capped_product(elements, loop.extent);
  }
  const int in = size_of(mode.from), out = size_of(mode.to);
  const bool converts = mode.from != mode.to;
  const i64 src_run = contiguous_run(loops, &Loop::src_stride);
  const i64 dst_run = contiguous_run(loops, &Loop::dst_stride);
  const i64 common_run = src_run > 1 && dst_run > 1 ? loops.back().extent : 1;

  // Does the source's order differ from the destination's, outside of long runs?
  bool crosses = false;
  for (int i = 1; i < loops.size() && common_run * in < 1024; ++i) {
    for (int j = 0; j < i; ++j) {
      crosses |= loops[j].src_stride != 0 &&
                 std::abs(loops[j].src_stride) < std::abs(loops[i].src_stride);
    }
  }

  streams_ = kernels().stream && !mode.add && !mode.buffered &&
             mode.elements * out >= thresholds().streaming_bytes &&
             dst_run * out >= 2 * kLongRunBytes;
  const bool tiny = elements < 32;
  const bool large = elements > thresholds().tile_bytes / out;
  bool gather, finish;
  if (converts) {
    gather = !tiny && src_run < 32;
    finish = mode.add || streams_ || (!tiny && (gather ? dst_run : common_run) < 32);
  } else if (mode.add) {
    bool sums = !loops.empty() && loops.back().dst_stride == 0;
    gather = !tiny && !sums && common_run < 8 && dst_run >= 16;
    finish = true;
  } else {
    finish = true;
    gather = mode.buffered || (streams_ && common_run * out < 2 * kLongRunBytes) ||
             (crosses && large && common_run * out < kLineBytes &&
              dst_run * out >= kLongRunBytes);
  }
  if (large) {
    bool direct = !gather && !converts && common_run * out >= kLineBytes;
    choose_tile(crosses && !mode.buffered);
    if (direct && !crosses) {
    }
  }
  add_passes(gather, finish,
             mode.add   ? Action::kAdd
             : streams_ ? Action::kStream
                        : Action::kMove);
}

// Grows the tile along the source's innermost loops until it reads long runs, then
// along the destination's until it fills its budget.
void Pipeline::choose_tile(bool crosses) {
  const int in = size_of(mode_.from), widest = std::max(in, size_of(mode_.to));
  const int rank = loops_.size();
  i64 budget = tune("TB", thresholds().tile_bytes) / widest;
  std::ranges::fill(tile_, 1);
  // Cuts a loop into near-equal pieces of about `wanted`, in whole lines where it can.
  auto piece = [&](int i, i64 wanted) {
    i64 extent = loops_[i].extent;
    if (extent <= wanted + wanted / 2) {
      return extent;
    }
    i64 size = ceil_div(extent, ceil_div(extent, wanted));
    i64 multiple = std::min<i64>(std::bit_floor(u64(wanted)),
                                 kLineBytes / std::min(in, size_of(mode_.to)));
    return ceil_div(size, multiple) * multiple;
  };

  if (crosses) {
    Inline<int, 64> order;
    for (int i = 0; i < rank; ++i) {
      if (loops_[i].src_stride != 0) {
        order.push_back(i);
      }
    }
    std::ranges::sort(order, {}, [&](int i) { return std::abs(loops_[i].src_stride); });
    i64 wanted = tune("SR", thresholds().tile_bytes / 64) / in;
    for (int i : order) {
      if (wanted <= 1) {
        break;
      }
      tile_[i] = piece(i, wanted);
      wanted = tile_[i] < loops_[i].extent ? 1 : ceil_div(wanted, tile_[i]);
    }
  }
  for (int i = rank - 1; i >= 0; --i) {
    i64 others = capped_product(tile_) / tile_[i];
    tile_[i] = std::max(tile_[i], piece(i, std::max<i64>(budget / others, 1)));
    if (tile_[i] < loops_[i].extent) {
      break;
    }
  }
}

void Pipeline::add_passes(bool gather, bool finish, Action last) {
  const int rank = loops_.size();
  const bool converts = mode_.from != mode_.to;
  const int count = gather + converts + finish;

  // Rows of a buffer get a spare line where their pitch would crowd into few cache
  // sets.
  Dims buffer_strides = tile_;
  if (count > 1) {
    const int narrowest = std::min(size_of(mode_.from), size_of(mode_.to));
    i64 size = 1;
    for (int i = rank - 1; i >= 0; --i) {
      bool joined = i == rank - 1 ||
                    (tile_[i + 1] == loops_[i + 1].extent &&
                     loops_[i].dst_stride == tile_[i + 1] * loops_[i + 1].dst_stride);
      if (!joined && tile_[i] > 8 && size * narrowest % 256 == 0) {
        size += kLineBytes / narrowest;
      }
      buffer_strides[i] = size;
      size *= tile_[i];
    }
    size *= std::max(size_of(mode_.from), size_of(mode_.to));
    buffer_bytes_ = ceil_div(size, kLineBytes) * kLineBytes;
  }

  passes_.reserve(count);
  auto add = [&](Action action, Type from, Type to) {
    bool reads_src = passes_.empty(), writes_dst = std::ssize(passes_) == count - 1;
    Nest nest;
    for (int i = 0; i < rank; ++i) {
      const Loop& loop = loops_[i];
      nest.loops.push_back({tile_[i], reads_src ? loop.src_stride : buffer_strides[i],
                            writes_dst ? loop.dst_stride : buffer_strides[i],
                            loop.fixed() && tile_[i] == loop.extent ? -1 : i});
    }
    simplify(nest);
    passes_.emplace_back(nest.loops, action, from, to, kernels(),
                         mode_.elements >= thresholds().shuffle_elements);
  };
  if (gather) {
    add(Action::kMove, mode_.from, mode_.from);
  }
  if (converts) {
    add(Action::kConvert, mode_.from, mode_.to);
  }
  if (finish) {
    add(last, mode_.to, mode_.to);
  }
}

void Pipeline::run_tile(const char* src, char* dst, const i64* sizes) const {
  char* buffer = passes_.size() > 1 ? scratch(2 * buffer_bytes_) : nullptr;
  for (size_t p = 0; p < passes_.size(); ++p) {
    char* next = p + 1 == passes_.size() ? dst : buffer + p * buffer_bytes_;
    passes_[p].run({src, next, &kZeroOffset, &kZeroOffset, 1}, sizes);
    src = next;
  }
}

Pipeline::Grid Pipeline::grid_for(const char* dst, const i64* counts) const {
  Grid grid;
  const int out = size_of(mode_.to);
  for (int i = 0; i < loops_.size(); ++i) {
    i64 extent = loops_[i].extent_for(counts);
    // Streamed tiles meet at line boundaries.
    if (streams_ && i == loops_.size() - 1 && extent > tile_[i] &&
        tile_[i] * out >= kLineBytes) {
      grid.shift = std::uintptr_t(dst) % kLineBytes / out;
    }
    grid.extents.push_back(extent);
    grid.tiles.push_back(extent <= tile_[i] ? 1
                                            : ceil_div(extent + grid.shift, tile_[i]));
    grid.count *= grid.tiles.back();
  }
  return grid;
}

void Pipeline::run_tiles(const char* src, char* dst, const Grid& grid, i64 begin,
                         i64 end) const {
  const int rank = loops_.size();
  i64 index[64], sizes[64];
  for (i64 i = rank - 1, rest = begin; i >= 0; rest /= grid.tiles[i--]) {
    index[i] = rest % grid.tiles[i];
  }
  for (i64 tile = begin; tile < end; ++tile) {
    i64 src_offset = 0, dst_offset = 0;
    for (int i = 0; i < rank; ++i) {
      i64 start = index[i] * tile_[i] - (i == rank - 1 ? grid.shift : 0);
      i64 stop = std::min(start + tile_[i], grid.extents[i]);
      start = std::max<i64>(start, 0);
      sizes[i] = stop - start;
      src_offset += start * loops_[i].src_stride;
      dst_offset += start * loops_[i].dst_stride;
    }
    run_tile(src + src_offset * size_of(mode_.from),
             dst + dst_offset * size_of(mode_.to), sizes);
    for (int i = rank - 1; i >= 0 && ++index[i] == grid.tiles[i]; --i) {
      index[i] = 0;
    }
  }
}

void Pipeline::run(const Sites& sites, const i64* counts) const {
  i64 sizes[64];
  bool one_tile = true;
  for (int i = 0; i < loops_.size(); ++i) {
    sizes[i] = loops_[i].extent_for(counts);
    one_tile &= sizes[i] <= tile_[i];
  }
  if (one_tile && passes_.size() == 1) {
    return passes_[0].run(sites, sizes);
  }
  for (i64 s = 0; s < sites.count; ++s) {
    const char* src = sites.src + sites.src_offsets[s];
    char* dst = sites.dst + sites.dst_offsets[s];
    if (one_tile) {
      run_tile(src, dst, sizes);
    } else {
      Grid grid = grid_for(dst, counts);
      run_tiles(src, dst, grid, 0, grid.count);
    }
  }
}

void Pipeline::run(const char* src, char* dst, const i64* counts, int threads) const {
  if (threads == 1) {
    return run({src, dst, &kZeroOffset, &kZeroOffset, 1}, counts);
  }
  Grid grid = grid_for(dst, counts);
  i64 parts = std::min<i64>(grid.count, 16 * threads);
  parallel_for(parts, threads, [&](i64 part) {
    run_tiles(src, dst, grid, grid.count * part / parts,
              grid.count * (part + 1) / parts);
    finish();
  });
}

void Pipeline::run_backwards(const char* src, char* dst) const {
  Grid grid = grid_for(dst, nullptr);
  for (i64 tile = grid.count; tile > 0; --tile) {
    run_tiles(src, dst, grid, tile - 1, tile);
  }
}

}  // namespace tcopy::cpu
