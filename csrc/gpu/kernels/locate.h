// One thread for each region reads its origins and sizes, checks or clips them, and
// writes its record. No copy kernel sees a value that has not passed through here.

#define TC_TABLES                                                         \
  TC_DEVICE const u8 *t0, TC_DEVICE const u8 *t1, TC_DEVICE const u8 *t2, \
      TC_DEVICE const u8 *t3, TC_DEVICE const u8 *t4, TC_DEVICE const u8 *t5
#define TC_AT region, digits, t0, t1, t2, t3, t4, t5

TC_FN Number value_at(TC_CONSTANT const GpuValue* value, i64 region,
                      TC_CONSTANT const Digit* digits, TC_TABLES) {
  u64 index = u64(value->number) + offset_of(u64(region), &value->regions, digits);
  int t = value->table;
  TC_DEVICE const u8* table = t == 0   ? t0
                              : t == 1 ? t1
                              : t == 2 ? t2
                              : t == 3 ? t3
                              : t == 4 ? t4
                                       : t5;
  Type type = Type(value->type);
  Number number = {
      t < 0 ? i64(index) : widened(load_element(table, index, size_of(type)), type),
      type == kUint64};
  return number;
}

TC_FN Edge edge_at(TC_CONSTANT const GpuEdge* side, i64 region,
                   TC_CONSTANT const Digit* digits, TC_TABLES) {
  Number step = value_at(&side->step, TC_AT);
  Edge edge = {value_at(&side->origin, TC_AT), step.bits,
               value_at(&side->extent, TC_AT).bits, Boundary(side->boundary), false};
  if (side->step.table >= 0) {
    edge = stepped(edge, step);
  }
  return edge;
}

// Returns what a side adds to its region's offset.
TC_FN u64 record_side(TC_CONSTANT const GpuEdge* side, i64 start, i64 pace, i64 extent,
                      TC_DEVICE i64* record, i64 region,
                      TC_CONSTANT const Digit* digits, TC_TABLES) {
  i64 stride = value_at(&side->stride, TC_AT).bits;
  if (side->bend >= 0) {
    TC_DEVICE i64* words = record + kRecordSlots + side->bend * kSlotWords;
    words[kBendStart] = start;
    words[kBendPace] = pace;
    words[kBendExtent] = extent;
    words[kBendStride] = stride;
  }
  return side->adds_offset ? offset_by(u64(start), &side->digits, digits, stride) : 0;
}

// All but the count, which other threads raise.
TC_FN void report(TC_DEVICE FaultRecord* fault, FaultRecord found) {
  fault->verdict = found.verdict;
  fault->region = found.region;
  fault->pair = found.pair;
  fault->origin = found.origin;
  fault->size = found.size;
  fault->step = found.step;
  fault->extent = found.extent;
  fault->origin_is_unsigned = found.origin_is_unsigned;
  fault->size_is_unsigned = found.size_is_unsigned;
}

TC_KERNEL(locate)(
    TC_PARAMS(LocateParams) p TC_BUFFER(0), TC_DEVICE i64* records TC_BUFFER(1),
    TC_DEVICE FaultRecord* fault TC_BUFFER(2), TC_DEVICE const u8* t0 TC_BUFFER(3),
    TC_DEVICE const u8* t1 TC_BUFFER(4), TC_DEVICE const u8* t2 TC_BUFFER(5),
    TC_DEVICE const u8* t3 TC_BUFFER(6), TC_DEVICE const u8* t4 TC_BUFFER(7),
    TC_DEVICE const u8* t5 TC_BUFFER(8) TC_POSITION) {
  TC_CONSTANT const Digit* digits = p.digits;
  for (i64 region = i64(TC_GROUP) * kGroupThreads + TC_LANE; region < p.regions;
       region += i64(TC_GROUPS) * kGroupThreads) {
    TC_DEVICE i64* record = records + region * p.record_words;
    u64 src_offset = u64(p.first_round ? p.src_offset : record[kRecordSrc]);
    u64 dst_offset = u64(p.first_round ? p.dst_offset : record[kRecordDst]);
    u64 items = u64(p.first_round ? p.items : record[kRecordItems]);
    bool is_dropped = !p.first_launch && record[kRecordStart] != 0;
    FaultRecord found = {0, kFits, region, 0, 0, 0, 0, 0, 0, 0};
    for (int i = 0; i < p.pair_count; ++i) {
      TC_CONSTANT const GpuPair* pair = &p.pairs[i];
      Edge src = edge_at(&pair->src, TC_AT);
      Edge dst = edge_at(&pair->dst, TC_AT);
      Number size = value_at(&pair->size, TC_AT);
      Cut cut = cut_axis(src, dst, size, pair->granule, pair->room);
      is_dropped = is_dropped || cut.is_dropped;
      if (cut.verdict != kFits &&
          (found.verdict == kFits ||
           (found.verdict <= kDstOutside && cut.verdict > kDstOutside))) {
        Edge edge = names_src(cut.verdict) ? src : dst;
        FaultRecord next = {0,
                            cut.verdict,
                            region,
                            pair->number,
                            edge.origin.bits,
                            size.bits,
                            edge.step,
                            edge.extent,
                            edge.origin.is_unsigned,
                            size.is_unsigned};
        found = next;
      }
      i64 src_start = anchored(Anchor(pair->src.anchor), cut.src.start, cut.span.first);
      i64 dst_start = anchored(Anchor(pair->dst.anchor), cut.dst.start, cut.span.first);
      src_offset += record_side(&pair->src, src_start,
                                anchored_pace(Anchor(pair->src.anchor), cut.src.pace),
                                src.extent / pair->granule, record, TC_AT);
      dst_offset += record_side(&pair->dst, dst_start,
                                anchored_pace(Anchor(pair->dst.anchor), cut.dst.pace),
                                dst.extent / pair->granule, record, TC_AT);
      if (pair->slot >= 0) {
        TC_DEVICE i64* slot = record + kRecordSlots + pair->slot * kSlotWords;
        slot[kSlotFirst] = cut.span.first;
        slot[kSlotCount] = cut.span.count;
        slot[kSlotSrc] = src_start;
        slot[kSlotDst] = dst_start;
      }
      if (cut.span.count == 0) {
        items = 0;
      } else if (pair->unit != 0) {
        items *= u64((cut.span.count * pair->unit + pair->pad + pair->chunk - 1) /
                     pair->chunk);
      }
    }
    if (p.reports && found.verdict > (is_dropped ? kDstOutside : kFits) &&
        atomic_add_word(&fault->count, 1) == 0) {
      report(fault, found);
    }
    record[kRecordSrc] = i64(src_offset);
    record[kRecordDst] = i64(dst_offset);
    record[kRecordItems] = i64(items);
    record[kRecordStart] = is_dropped;
    for (int d = 0; d < p.shape_rank; ++d) {
      ((TC_DEVICE i32*)(record + p.record_words))[d] =
          items == 0 && d == p.shape_rank - 1 ? 0 : p.shape[d];
    }
  }
}
