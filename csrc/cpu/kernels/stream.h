// Copies runs with stores that bypass the caches, so the destination is never read.
//
// Only whole cache lines can be written that way. Within one nest, a partial line waits
// in Tails for its other part. In a batch, where order matters, it is stored at once.
#pragma once

#include "cpu/kernels/rows.h"

namespace tcopy::cpu {
namespace {

TC_FN i64 into_line(const char* p, i64 offset = 0) {
  return (std::uintptr_t(p) + offset) % kLineBytes;
}

TC_FN void write_tail(Tails& tails, i64 slot) {
  if (char* end = tails.ends[slot]) {
    i64 bytes = into_line(end);
    copy_short(end - bytes, tails.last_bytes[slot] + kLineBytes - bytes, bytes);
    tails.ends[slot] = nullptr;
  }
}

void write_tails(Tails& tails) {
  for (i64 slot = 0; slot <= smaller(tails.rows, Tails::kCount - 1); ++slot) {
    write_tail(tails, slot);
  }
  tails.row = tails.rows = 0;
}

// For a run of at least a line.
TC_FN void stream_run(char* dst, const char* src, i64 bytes, i64 src_ahead) {
  i64 head = -std::uintptr_t(dst) % kLineBytes, i = head;
  for (; i + kLineBytes <= bytes; i += kLineBytes) {
    prefetch(src, i + src_ahead);
    stream_line(dst + i, src + i);
  }
  copy_short(dst, src, head);
  copy_short(dst + i, src + i, bytes - i);
}

void stream_regions(const Loop2d& loop, const Bases& bases) {
  const i64 bytes = loop.run;
  const bool rows = loop.inner.count > 1;
  const i64 src_ahead = rows ? lookahead(bytes, loop.inner.src_bytes) : 0;
  const bool aligned = into_line(bases.dst, bases.dst_offsets[0]) == 0;
  each_run(loop, bases, bytes, !aligned, [=](char* dst, const char* src) TC_LAMBDA {
    stream_run(dst, src, bytes, src_ahead);
  });
}

void stream_ragged(const Loop2d& loop, const Bases& bases) {
  each_ragged_run(loop, bases, 1, [](char* dst, const char* src, i64 bytes) TC_LAMBDA {
    bytes > 1024 ? stream_run(dst, src, bytes, 512) : copy_any(dst, src, bytes);
  });
}

void stream_tile(const Loop2d& loop, const Bases& bases) {
  const i64 bytes = loop.run;
  const i64 ahead =
      bases.src_ahead ? bases.src_ahead : lookahead(bytes, loop.inner.src_bytes);
  Tails& tails = *bases.tails;
  i64 row = tails.row;
  char* latest_end = tails.latest_end;
  each_run(loop, bases, 0, false, [&](char* dst, const char* src) TC_LAMBDA {
    row += row == 0 || dst != latest_end;
    latest_end = dst + bytes;
    const i64 slot = row & (Tails::kCount - 1);
    i64 i = 0;
    if (i64 used = into_line(dst)) {
      i = kLineBytes - used;
      if (tails.ends[slot] == dst) {
        join_line(dst - used, tails.last_bytes[slot], src, used);
        tails.ends[slot] = nullptr;
      } else {
        copy_short(dst, src, i);
      }
      prefetch(src, ahead);
    }
    for (; i + kLineBytes <= bytes; i += kLineBytes) {
      prefetch(src, i + ahead);
      stream_line(dst + i, src + i);
    }
    if (i < bytes) {
      prefetch(src, bytes - 1 + ahead);
      write_tail(tails, slot);
      tails.ends[slot] = dst + bytes;
      copy_bytes<kLineBytes>(tails.last_bytes[slot], src + bytes - kLineBytes);
    }
  });
  tails.row = row;
  tails.rows = row > tails.rows ? row : tails.rows;
  tails.latest_end = latest_end;
}

void stream(const Loop2d& loop, const Bases& bases) {
  if (bases.lengths) {
    stream_ragged(loop, bases);
  } else if (bases.count == 0 || loop.run < (bases.tails ? 1 : 4) * kLineBytes) {
    move(loop, bases);
  } else if (bases.tails) {
    stream_tile(loop, bases);
  } else {
    stream_regions(loop, bases);
  }
}

}  // namespace
}  // namespace tcopy::cpu
