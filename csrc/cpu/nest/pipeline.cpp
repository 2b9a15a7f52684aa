#include "cpu/nest/pipeline.h"

#include "cpu/system/threads.h"
#include "plan/job.h"

namespace tcopy::cpu {

namespace {

constexpr i64 kLongRunBytes = 256;         // worth a streaming store of its own
constexpr i64 kStandaloneRunBytes = 2048;  // fast in any order
constexpr i64 kSharedBufferBytes = 8 << 10;
constexpr i64 kZeroOffset = 0;

// Line-aligned memory of this thread's.
char* scratch(i64 bytes) {
  struct alignas(kLineBytes) Line {
    char bytes[kLineBytes];
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) * kLineBytes < bytes) {
    lines.resize(ceil_div(bytes, kLineBytes));
  }
  return reinterpret_cast<char*>(lines.data());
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

// Whether the source's order differs from the destination's.
bool crosses(const Loops& loops) {
  i64 inner = 0;
  for (int i = loops.size() - 1; i >= 0; --i) {
    i64 stride = std::abs(loops[i].src_stride);
    if (stride != 0 && stride < inner) {
      return true;
    }
    inner = std::max(inner, stride);
  }
  return false;
}

}  // namespace

Pipeline::Pipeline(const Loops& loops, const Mode& mode)
    : loops_(loops), mode_(mode), tiling_(loops) {
  const int in = size_of(mode.from), out = size_of(mode.to);
  const i64 elements = capped_product(tiling_.tile);
  const i64 src_run = contiguous_run(loops, &Loop::src_stride);
  const i64 dst_run = contiguous_run(loops, &Loop::dst_stride);
  const i64 common_run = src_run > 1 && dst_run > 1 ? loops.back().extent : 1;
  const bool converts = mode.from != mode.to, adds = mode.combine != kAssign;
  const bool many = mode.elements >= 64.0 * elements;  // regions, that share passes
  const bool tiny = elements < 32 && !(many && converts);
  const bool large = elements > 4 * thresholds.tile_bytes / std::max(in, out);
  const bool across = large && !mode.buffered &&
                      common_run * in < kStandaloneRunBytes && crosses(loops);
  // Streaming pays soonest where writes are scattered, and latest where it adds a pass.
  const double reluctance = across                                          ? 1
                            : converts || common_run * out < 2 * kLineBytes ? 2.5
                                                                            : 2;
  streams_ = kernels().stream && mode.may_stream && !adds && !mode.buffered &&
             (across || !mode.untouched) &&
             mode.elements * out >= reluctance * thresholds.streaming_bytes &&
             dst_run * out >= 2 * kLongRunBytes;

  bool gather, finish = true;
  if (converts) {
    gather = !tiny && src_run < 32;
    finish = adds || streams_ || (!tiny && (gather ? dst_run : common_run) < 32);
  } else if (adds) {
    bool sums = !loops.empty() && loops.back().dst_stride == 0;
    gather = !tiny && !sums && common_run < 8 && dst_run >= 16;
  } else {
    gather = mode.buffered || (streams_ && common_run * out < 2 * kLineBytes) ||
             (across && common_run * out < 16 && dst_run * out >= kLongRunBytes);
  }

  if (across) {
    tiling_.cut_across(loops, in, out);
    lead_ = 4;
  } else if (large) {
    // Long rows in one pass are left to the hardware's prefetcher.
    const bool plain = !gather && !adds &&
                       (converts ? !finish && common_run * out >= kStandaloneRunBytes
                                 : common_run * out >= kLineBytes);
    tiling_.cut_in_order(loops, in, out, (plain ? 8 : 1) * thresholds.tile_bytes);
    lead_ = plain ? 0 : 1;
  }
  add_passes(gather, finish);
}

// Rows of a buffer get a spare line where their pitch would crowd into few cache sets.
Dims Pipeline::buffer_strides() {
  const auto [narrowest, widest] =
      std::minmax({size_of(mode_.from), size_of(mode_.to)});
  const Dims& tile = tiling_.most;
  Dims strides = tile;
  i64 size = 1;
  for (int i = tile.size() - 1; i >= 0; --i) {
    bool joined = i == tile.size() - 1 ||
                  loops_[i].dst_stride == tile[i + 1] * loops_[i + 1].dst_stride;
    if (!joined && tile[i] > 8 && size * narrowest % 1024 == 0) {
      size += kLineBytes / narrowest;
    }
    strides[i] = size;
    size *= tile[i];
  }
  buffer_elements_ = size;
  buffer_bytes_ = ceil_div(size * widest, kLineBytes) * kLineBytes;
  return strides;
}

void Pipeline::add_passes(bool gather, bool finish) {
  const bool converts = mode_.from != mode_.to;
  const int count = gather + converts + finish;
  const Dims strides = count > 1 ? buffer_strides() : Dims();
  passes_.reserve(count);
  gathers_ = gather;
  auto add = [&](ElementOp op) {
    bool reads_src = passes_.empty(), writes_dst = std::ssize(passes_) == count - 1;
    Nest nest;
    for (int i = 0; i < loops_.size(); ++i) {
      const Loop& loop = loops_[i];
      const i64 size = tiling_.most[i];
      nest.loops.push_back(
          {size, reads_src ? loop.src_stride : strides[i],
           writes_dst ? loop.dst_stride : strides[i],
           loop.fixed() && (size == loop.extent || loop.extent % tiling_.tile[i] == 0)
               ? -1
               : i});
    }
    simplify(nest);
    passes_.emplace_back(nest.loops, op, streams_ && writes_dst,
                         mode_.elements >= thresholds.shuffle_elements);
    if (kIsDebugging) {
      print_line(
          text("    kernel: ", kernels().name, " ", passes_.back().kernel_name()));
    }
  };
  if (gather) {
    add({mode_.from, mode_.from});
  }
  if (converts) {
    add({mode_.from, mode_.to});
  }
  if (finish) {
    add({mode_.to, mode_.to, mode_.combine});
  }
}

void Pipeline::run_tile(Bases base, const i64* sizes) const {
  const Bases whole = base;
  char* buffer = passes_.size() > 1 ? scratch(2 * buffer_bytes_) : nullptr;
  for (size_t p = 0; p < passes_.size(); ++p) {
    const bool last = p + 1 == passes_.size();
    base.dst = last ? whole.dst : buffer + p * buffer_bytes_;
    base.dst_ahead = last ? whole.dst_ahead : 0;
    passes_[p].run(base, sizes);
    base.src = base.dst;
    base.src_ahead = 0;
  }
}

// Small tiles lie end to end in the buffers, and take each pass together.
void Pipeline::run_together(const Bases& bases, const i64* sizes) const {
  constexpr i64 kMostBases = 128;
  const i64 group = std::min(kSharedBufferBytes / buffer_bytes_, kMostBases);
  char* const buffers = scratch(2 * kSharedBufferBytes);
  i64 slots[2][kMostBases];  // before and after the conversion
  for (i64 i = 0; i < group; ++i) {
    slots[0][i] = i * buffer_elements_ * size_of(mode_.from);
    slots[1][i] = i * buffer_elements_ * size_of(mode_.to);
  }
  for (i64 first = 0; first < bases.count; first += group) {
    Bases part{.src = bases.src,
               .dst = nullptr,
               .src_offsets = bases.src_offsets + first,
               .dst_offsets = nullptr,
               .count = std::min(group, bases.count - first),
               .scattered = bases.scattered};
    for (size_t p = 0; p < passes_.size(); ++p) {
      const bool last = p + 1 == passes_.size();
      part.dst = last ? bases.dst : buffers + p * kSharedBufferBytes;
      part.dst_offsets = last ? bases.dst_offsets + first : slots[p > 0 || !gathers_];
      if (p > 0 && !last) {
        kernels().conversions[mode_.from][mode_.to](part.dst, part.src,
                                                    part.count * buffer_elements_);
      } else {
        passes_[p].run(part, sizes);
      }
      part.src = part.dst;
      part.src_offsets = part.dst_offsets;
    }
  }
}

void Pipeline::run_blocks(const char* src, char* dst, const i64* counts, i64 begin,
                          i64 end) const {
  const int in = size_of(mode_.from), out = size_of(mode_.to);
  TileCursor tile(loops_, tiling_, counts, begin), lead(loops_, tiling_, counts, begin);
  for (int i = 0; i < lead_; ++i) {
    lead.advance();
  }
  Tails* tails = nullptr;
  if (streams_) {
    thread_local const auto own = std::make_unique<Tails>();
    tails = own.get();
  }
  for (i64 block = begin; block < end;) {
    run_tile({src + tile.src * in, dst + tile.dst * out, &kZeroOffset, &kZeroOffset, 1,
              (lead.src - tile.src) * in, (lead.dst - tile.dst) * out, tails},
             tile.sizes);
    lead.advance();
    if (tile.advance()) {
      ++block;
      if (tails) {
        tails->row = 0;
      }
    }
  }
  if (tails) {
    kernels().write_tails(*tails);
  }
}

void Pipeline::run(const Bases& bases, const i64* counts) const {
  i64 sizes[64];
  bool one_tile = true;
  for (int i = 0; i < loops_.size(); ++i) {
    sizes[i] = loops_[i].extent_for(counts);
    one_tile &= sizes[i] <= tiling_.most[i];
  }
  if (one_tile && passes_.size() == 1) {
    return passes_[0].run(bases, sizes);
  }
  if (one_tile && bases.count > 1 && buffer_bytes_ <= kSharedBufferBytes / 8) {
    return run_together(bases, sizes);
  }
  for (i64 s = 0; s < bases.count; ++s) {
    const char* src = bases.src + bases.src_offsets[s];
    char* dst = bases.dst + bases.dst_offsets[s];
    if (one_tile) {
      const i64 later = std::min(s + 2, bases.count - 1);
      run_tile({src, dst, &kZeroOffset, &kZeroOffset, 1,
                bases.src_offsets[later] - bases.src_offsets[s],
                bases.dst_offsets[later] - bases.dst_offsets[s]},
               sizes);
    } else {
      run_blocks(src, dst, counts, 0, tiling_.block_count(loops_, counts));
    }
  }
}

void Pipeline::run(const char* src, char* dst, const i64* counts, int threads) const {
  if (threads == 1) {
    return run({src, dst, &kZeroOffset, &kZeroOffset, 1}, counts);
  }
  const i64 blocks = tiling_.block_count(loops_, counts);
  const i64 parts = std::min<i64>(blocks, 16 * threads);
  parallel_ranges(blocks, parts, threads, [&](int, i64 begin, i64 end) {
    run_blocks(src, dst, counts, begin, end);
    finish();
  });
}

void Pipeline::run_ragged(const Bases& bases, Dims counts, int variable) const {
  if (loops_.size() == 1 && loops_[0].variable == variable && passes_.size() == 1 &&
      passes_[0].is_ragged_run()) {
    return passes_[0].run_ragged(bases, loops_[0].unit);
  }
  for (i64 s = 0; s < bases.count; ++s) {
    if ((counts[variable] = bases.lengths[s]) > 0) {
      run({bases.src, bases.dst, bases.src_offsets + s, bases.dst_offsets + s, 1},
          counts.begin());
    }
  }
}

void Pipeline::run_backwards(const char* src, char* dst) const {
  for (i64 block = tiling_.block_count(loops_, nullptr); block > 0; --block) {
    run_blocks(src, dst, nullptr, block - 1, block);
  }
}

}  // namespace tcopy::cpu
