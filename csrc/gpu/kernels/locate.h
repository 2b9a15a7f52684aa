// One thread for each region reads its origins and sizes, checks or clips them, and
// writes its record. No copy kernel sees a value that has not passed through here.

TC_FN Number value_at(TC_CONSTANT const GpuValue* value, i64 region,
                      TC_CONSTANT const Digit* digits, TC_DEVICE const u8* table) {
  u64 index = u64(value->number) + offset_of(u64(region), &value->regions, digits);
  Type type = Type(value->type);
  Number number = {value->table < 0
                       ? i64(index)
                       : widened(load_element(table, index, size_of(type)), type),
                   type == kUint64};
  return number;
}

TC_FN Edge edge_at(TC_CONSTANT const GpuEdge* side, i64 region,
                   TC_CONSTANT const Digit* digits, TC_DEVICE const u8* table) {
  Edge edge = {value_at(&side->origin, region, digits, table), side->step, side->extent,
               value_at(&side->lap, region, digits, table).bits};
  return edge;
}

TC_FN void report(TC_DEVICE FaultRecord* fault, i64 region, i64 pair, Verdict verdict,
                  Number origin, Number size) {
  if (atomic_add_word(&fault->count, 1) == 0) {
    fault->verdict = verdict;
    fault->region = region;
    fault->pair = pair;
    fault->origin = origin.bits;
    fault->size = size.bits;
    fault->origin_is_unsigned = origin.is_unsigned;
    fault->size_is_unsigned = size.is_unsigned;
  }
}

#define TC_TABLE_OF(value)   \
  ((value).table == 0   ? t0 \
   : (value).table == 1 ? t1 \
   : (value).table == 2 ? t2 \
   : (value).table == 3 ? t3 \
   : (value).table == 4 ? t4 \
                        : t5)

TC_KERNEL(locate)(
    TC_PARAMS(LocateParams) p TC_BUFFER(0), TC_DEVICE i64* records TC_BUFFER(1),
    TC_DEVICE FaultRecord* fault TC_BUFFER(2), TC_DEVICE const u8* t0 TC_BUFFER(3),
    TC_DEVICE const u8* t1 TC_BUFFER(4), TC_DEVICE const u8* t2 TC_BUFFER(5),
    TC_DEVICE const u8* t3 TC_BUFFER(6), TC_DEVICE const u8* t4 TC_BUFFER(7),
    TC_DEVICE const u8* t5 TC_BUFFER(8) TC_POSITION) {
  for (i64 region = i64(TC_GROUP) * kGroupThreads + TC_LANE; region < p.regions;
       region += i64(TC_GROUPS) * kGroupThreads) {
    TC_DEVICE i64* record = records + region * p.record_words;
    u64 src_offset = u64(p.first_round ? p.src_offset : record[kRecordSrc]);
    u64 dst_offset = u64(p.first_round ? p.dst_offset : record[kRecordDst]);
    i64 items = p.first_round ? p.items : record[kRecordItems];
    for (int i = 0; i < p.pair_count; ++i) {
      TC_CONSTANT const GpuPair* pair = &p.pairs[i];
      Edge src = edge_at(&pair->src, region, p.digits, TC_TABLE_OF(pair->src.origin));
      Edge dst = edge_at(&pair->dst, region, p.digits, TC_TABLE_OF(pair->dst.origin));
      Number size = value_at(&pair->size, region, p.digits, TC_TABLE_OF(pair->size));
      Cut cut = cut_axis(src, dst, size, pair->granule, pair->clip != 0);
      if (cut.verdict != kFits && p.reports) {
        report(fault, region, pair->number, cut.verdict,
               names_src(cut.verdict) ? src.origin : dst.origin, size);
      }
      i64 src_start = anchored(Anchor(pair->src.anchor), cut.src_start, cut.span.first);
      i64 dst_start = anchored(Anchor(pair->dst.anchor), cut.dst_start, cut.span.first);
      src_offset += offset_of(u64(src_start), &pair->src.digits, p.digits);
      dst_offset += offset_of(u64(dst_start), &pair->dst.digits, p.digits);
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
        items *=
            (cut.span.count * pair->unit + pair->pad + pair->chunk - 1) / pair->chunk;
      }
    }
    record[kRecordSrc] = i64(src_offset);
    record[kRecordDst] = i64(dst_offset);
    record[kRecordItems] = items;
    for (int d = 0; d < p.shape_rank; ++d) {
      ((TC_DEVICE i32*)(record + p.record_words))[d] =
          items == 0 && d == p.shape_rank - 1 ? 0 : p.shape[d];
    }
  }
}
