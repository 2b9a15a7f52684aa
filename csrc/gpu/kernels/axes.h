// Copies what is no single nest: regions that cut through tiles, and reshapes whose
// extents do not divide. A work item is one element, and each side finds it from its
// row-major rank.

TC_FN Index side_offset(TC_CONSTANT const GpuSide* side,
                        TC_CONSTANT const Digit* digits, Index rank,
                        TC_DEVICE const i64* records, u64 slots, SlotWord start_word) {
  Index offset = 0;
  for (int i = side->rank - 1; i >= 0; --i) {
    TC_CONSTANT const GpuAxis* axis = &side->axes[i];
    int slot = side->slots[i];
    Index k = slot < 0 ? take_digit(&rank, &axis->count)
                       : take_ragged_digit(&rank,
                                           slot_word(records, slots, slot, kSlotCount));
    if (TC_BENDS && side->bends[i].slot >= 0) {
      TC_DEVICE const i64* words = bend_words(records, slots, side->bends[i].slot);
      Index index = Index(bent_piece(words, side->bends[i].fold, k, 1).index);
      offset += offset_by(index, &axis->digits, digits, words[kBendStride]);
      continue;
    }
    Index start =
        slot < 0 ? Index(axis->start) : slot_word(records, slots, slot, start_word);
    offset += offset_of(start + k * Index(axis->pace), &axis->digits, digits);
  }
  return offset;
}

TC_KERNEL(copy_axes)(TC_PARAMS(AxesParams) p TC_BUFFER(0),
                     TC_DEVICE const u8* src TC_BUFFER(1),
                     TC_DEVICE u8* dst TC_BUFFER(2),
                     TC_DEVICE const i64* records TC_BUFFER(3),
                     TC_DEVICE u32* owners TC_BUFFER(4) TC_ITEMS TC_POSITION) {
  Index items = end_number(&p.regions, records);
  for (Index number = first_number(&p.regions, records) +
                      Index(TC_GROUP) * kGroupThreads + TC_LANE;
       number < items; number += Index(TC_GROUPS) * kGroupThreads) {
    Item item = find_item(number, &p.regions, records);
    if (item.alive) {
      item.src +=
          side_offset(&p.src, p.digits, item.rank, records, item.slots, kSlotSrc);
      item.dst +=
          side_offset(&p.dst, p.digits, item.rank, records, item.slots, kSlotDst);
      if (may_use(owners, &p.regions, item.src, item.region)) {
        put(dst, item.dst,
            converted(source_element(TC_SOURCE(p.regions, item.region), &p.regions,
                                     item.src)));
      }
    }
  }
}
