// Runs a nest for every region. A work item is TC_LANES elements of the innermost loop,
// moved by one wide load and one wide store where they are contiguous and aligned.
//
// A variable loop either keeps its full extent and masks what was clipped, or, in a
// scanned launch, takes the extent that was kept. Where a side bends, a chunk is moved
// in the parts that run in a line, and inside the axis that is all of it.

// Lanes [live_from, live_to) hold elements; the others of [from, to) are gaps to fill.
struct Chunk {
  Index src;
  Index dst;
  Index src_stride;
  Index dst_stride;
  int from;
  int to;
  int live_from;
  int live_to;
};

TC_FN int lanes_before(Index bound, Index start, Index chunk) {
  return int(bound < start ? 0 : bound - start < chunk ? bound - start : chunk);
}

// Elements of a loop that lie `stride` apart on one side.
struct Line {
  Index offset;
  Index stride;
  i64 count;
};

// The line from turn k of a loop, on a side that bends. The loop may have taken in
// inner ones, so a position is `unit` turns, which lie `stride` apart.
TC_FN Line bent_line(TC_DEVICE const i64* records, u64 slots,
                     TC_CONSTANT const Bend* bend, Index k, i64 unit, i64 stride) {
  TC_DEVICE const i64* words = bend_words(records, slots, bend->slot);
  Index within = unit == 1 ? 0 : take_ragged_digit(&k, Index(unit));
  Piece piece = bent_piece(words, bend->fold, k, kSumChunk);
  u64 pace = u64(piece.pace) * u64(words[kBendStride]);
  Line line = {
      Index(piece.index * words[kBendStride]) + within * Index(stride),
      Index(unit == 1 ? pace : u64(stride)),
      (unit == 1 || pace == u64(unit * stride) ? piece.count : 1) * unit - i64(within)};
  return line;
}

TC_FN Index loop_offset(TC_DEVICE const i64* records, TC_THREAD const Item* item,
                        TC_CONSTANT const Bend* bend, Index k, i64 unit, i64 stride) {
  return TC_BENDS && bend->slot >= 0 && item->alive
             ? bent_line(records, item->slots, bend, k, unit, stride).offset
             : k * Index(stride);
}

// The first lanes of a chunk that run in a line on both sides. Lane 0 is turn k.
TC_FN Chunk first_part(Chunk c, TC_CONSTANT const GpuLoop* loop, Index k,
                       TC_THREAD const Item* item, TC_DEVICE const i64* records) {
  if (c.from < c.live_from || c.from >= c.live_to) {
    c.to = c.from < c.live_from && c.live_from < c.to ? c.live_from : c.to;
    c.live_from = c.live_to = c.from;
    return c;
  }
  c.to = c.live_to;
  Index lane = Index(c.from);
  if (loop->src.slot >= 0) {
    Line line = bent_line(records, item->slots, &loop->src, k + lane, loop->unit,
                          loop->src_stride);
    c.src = item->src + line.offset - lane * line.stride;
    c.src_stride = line.stride;
    c.to = line.count < c.to - c.from ? c.from + int(line.count) : c.to;
  }
  if (loop->dst.slot >= 0) {
    Line line = bent_line(records, item->slots, &loop->dst, k + lane, loop->unit,
                          loop->dst_stride);
    c.dst = item->dst + line.offset - lane * line.stride;
    c.dst_stride = line.stride;
    c.to = line.count < c.to - c.from ? c.from + int(line.count) : c.to;
  }
  c.live_from = c.from;
  c.live_to = c.to;
  return c;
}

TC_FN void sum_chunk(TC_CONSTANT const NestParams* p, Chunk c, Index region,
                     TC_DEVICE const u8* src, TC_DEVICE u8* dst,
                     TC_DEVICE u32* owners) {
  u64 total = 0;
  for (int lane = c.live_from; lane < c.live_to; ++lane) {
    Index at = c.src + Index(lane) * c.src_stride;
    if (may_use(owners, &p->regions, at, region)) {
      total = added(total, converted(source_element(src, &p->regions, at)));
    }
  }
  if (c.live_from < c.live_to && TC_OWNER != kOwnerClaim) {
    put(dst, c.dst, total);
  }
}

TC_FN void move_chunk(TC_CONSTANT const NestParams* p, Chunk c, Index region,
                      TC_DEVICE const u8* src, TC_DEVICE u8* dst,
                      TC_DEVICE u32* owners) {
  Index src_stride = c.src_stride;
  Index dst_stride = c.dst_stride;
  int in = size_of(TC_SRC);
  int out = size_of(TC_DST);

  Pack loaded = empty_pack();
  if (TC_OWNER != kOwnerClaim) {
    if (!TC_FILLS && c.live_to - c.live_from == TC_LANES && src_stride == 1 &&
        c.src % TC_LANES == 0) {
      loaded = load_pack(src, address_of(&p->regions, c.src), in);
    } else {
      TC_UNROLL
      for (int lane = 0; lane < TC_LANES; ++lane) {
        if (lane >= c.live_from && lane < c.live_to) {
          set_lane(&loaded, lane, in,
                   source_element(src, &p->regions, c.src + Index(lane) * src_stride));
        }
      }
    }
  }

  if (TC_ACCESS == kAccessAlone && TC_OWNER == kOwnerNone &&
      (c.live_to - c.live_from == TC_LANES || p->regions.gap == 0) &&
      c.to - c.from == TC_LANES && dst_stride == 1 && c.dst % TC_LANES == 0) {
    Pack before = TC_COMBINE == kAdd ? load_pack(dst, c.dst, out) : empty_pack();
    Pack result = empty_pack();
    TC_UNROLL
    for (int lane = 0; lane < TC_LANES; ++lane) {
      u64 bits = converted(lane_of(&loaded, lane, in));
      set_lane(&result, lane, out,
               TC_COMBINE == kAdd ? added(lane_of(&before, lane, out), bits) : bits);
    }
    store_pack(dst, c.dst, out,
               TC_SRC == TC_DST && TC_COMBINE == kAssign ? &loaded : &result);
    return;
  }
  TC_UNROLL
  for (int lane = 0; lane < TC_LANES; ++lane) {
    if (lane >= c.from && lane < c.to &&
        may_use(owners, &p->regions, c.src + Index(lane) * src_stride, region)) {
      put(dst, Index(c.dst + Index(lane) * dst_stride),
          lane >= c.live_from && lane < c.live_to
              ? converted(lane_of(&loaded, lane, in))
              : p->regions.gap);
    }
  }
}

TC_KERNEL(copy_rows)(TC_PARAMS(NestParams) p TC_BUFFER(0),
                     TC_DEVICE const u8* src TC_BUFFER(1),
                     TC_DEVICE u8* dst TC_BUFFER(2),
                     TC_DEVICE const i64* records TC_BUFFER(3),
                     TC_DEVICE u32* owners TC_BUFFER(4) TC_ITEMS TC_POSITION) {
  Index items = end_number(&p.regions, records);
  Index chunk = TC_ACCESS == kAccessReduced ? Index(kSumChunk) : Index(TC_LANES);
  for (Index number = first_number(&p.regions, records) +
                      Index(TC_GROUP) * kGroupThreads + TC_LANE;
       number < items; number += Index(TC_GROUPS) * kGroupThreads) {
    Item item = find_item(number, &p.regions, records);
    if (!item.alive && !p.regions.fills_gaps) {
      continue;
    }

    TC_CONSTANT const GpuLoop* inner = &p.loops[p.rank - 1];
    Index length = Index(p.length);
    Index first = 0;
    Index kept = length;
    Index place;
    if (inner->slot >= 0) {
      kept =
          slot_word(records, item.slots, inner->slot, kSlotCount) * Index(inner->unit);
    }
    if (inner->slot >= 0 && p.regions.scanned) {
      length = kept;
      place =
          take_ragged_digit(&item.rank, (length + Index(p.pad) + chunk - 1) / chunk);
    } else {
      if (inner->slot >= 0) {
        first = slot_word(records, item.slots, inner->slot, kSlotFirst) *
                Index(inner->unit);
      }
      place = take_digit(&item.rank, &inner->extent);
    }

    for (int i = int(p.rank) - 2; i >= 0; --i) {
      TC_CONSTANT const GpuLoop* loop = &p.loops[i];
      Index k;
      if (loop->slot < 0) {
        k = take_digit(&item.rank, &loop->extent);
      } else {
        Index count =
            slot_word(records, item.slots, loop->slot, kSlotCount) * Index(loop->unit);
        if (p.regions.scanned) {
          k = take_ragged_digit(&item.rank, count);
        } else {
          k = take_digit(&item.rank, &loop->extent) -
              slot_word(records, item.slots, loop->slot, kSlotFirst) *
                  Index(loop->unit);
          item.alive = item.alive && k < count;
        }
      }
      item.src +=
          loop_offset(records, &item, &loop->src, k, loop->unit, loop->src_stride);
      item.dst +=
          loop_offset(records, &item, &loop->dst, k, loop->unit, loop->dst_stride);
    }

    // The row is taken to begin `shift` elements early, on a wide word of dst.
    Index shift = (item.dst - first) & Index(p.pad);
    Index start = place * chunk;
    Index k = start - shift - first;
    Chunk c;
    c.src_stride = Index(inner->src_stride);
    c.dst_stride = Index(inner->dst_stride);
    c.src = item.src + k * c.src_stride;
    c.dst = item.dst + k * c.dst_stride;
    c.live_from = lanes_before(shift + first, start, chunk);
    c.live_to =
        item.alive ? lanes_before(shift + first + kept, start, chunk) : c.live_from;
    c.from = p.regions.fills_gaps ? lanes_before(shift, start, chunk) : c.live_from;
    c.to =
        p.regions.fills_gaps ? lanes_before(shift + length, start, chunk) : c.live_to;
    TC_DEVICE const u8* source = TC_SOURCE(p.regions, item.region);
    do {
      Chunk part = c;
      if (TC_BENDS) {
        part = first_part(c, inner, k, &item, records);
      }
      if (TC_ACCESS == kAccessReduced) {
        sum_chunk(&p, part, item.region, source, dst, owners);
      } else {
        move_chunk(&p, part, item.region, source, dst, owners);
      }
      c.from = part.to;
    } while (TC_BENDS && c.from < c.to);
  }
}
