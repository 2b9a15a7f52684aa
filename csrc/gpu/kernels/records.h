// From a work item to its region. `Index` is 32 bits wide where everything fits in 31,
// and all arithmetic on it wraps, so negative strides need no care.

TC_FN Index quotient(Index n, TC_CONSTANT const Divisor* d) {
  if (sizeof(Index) == 4) {
    return Index(u64(n) * d->multiplier >> d->shift);
  }
  return n / Index(d->value);
}

// Removes and returns the lowest digit of *n.
TC_FN Index take_digit(TC_THREAD Index* n, TC_CONSTANT const Divisor* d) {
  Index rest = quotient(*n, d);
  Index digit = *n - rest * Index(d->value);
  *n = rest;
  return digit;
}

// The same for a radix that only the device knows.
TC_FN Index take_ragged_digit(TC_THREAD Index* n, Index radix) {
  Index rest = *n < radix ? 0 : *n / radix;
  Index digit = *n - rest * radix;
  *n = rest;
  return digit;
}

// With a stride of its own for the outermost digit.
TC_FN Index offset_by(Index index, TC_CONSTANT const Digits* axis,
                      TC_CONSTANT const Digit* table, i64 stride) {
  Index offset = 0;
  for (int i = axis->first; i < axis->first + axis->count; ++i) {
    offset += take_digit(&index, &table[i].extent) * Index(table[i].stride);
  }
  return offset + index * Index(stride);
}

TC_FN Index offset_of(Index index, TC_CONSTANT const Digits* axis,
                      TC_CONSTANT const Digit* table) {
  return offset_by(index, axis, table, axis->stride);
}

// After the records come the items before each scan group, and then the total.
TC_FN Index item_count(TC_CONSTANT const Regions* p, TC_DEVICE const i64* records) {
  i64 groups = (p->count + kScanSpan - 1) / kScanSpan;
  return Index(p->scanned ? records[p->count * p->record_words + groups] : p->items);
}

struct Item {
  Index region;
  Index rank;  // within the region
  Index src;
  Index dst;
  u64 slots;  // where the record's slots begin
  bool alive;
};

TC_FN u64 items_before(TC_CONSTANT const Regions* p, TC_DEVICE const i64* records,
                       u32 region) {
  return u64(records[region * p->record_words + kRecordStart] +
             records[p->count * p->record_words + region / kScanSpan]);
}

// The work items of a launch are [first_number(), end_number()).
TC_FN Index first_number(TC_CONSTANT const Regions* p, TC_DEVICE const i64* records) {
  return !TC_LISTS ? 0
                   : Index(p->scanned ? items_before(p, records, p->begin)
                                      : p->begin * u64(p->each.value));
}

TC_FN Index end_number(TC_CONSTANT const Regions* p, TC_DEVICE const i64* records) {
  return !TC_LISTS || p->end == p->count
             ? item_count(p, records)
             : Index(p->scanned ? items_before(p, records, p->end)
                                : p->end * u64(p->each.value));
}

TC_FN Item find_item(Index number, TC_CONSTANT const Regions* p,
                     TC_DEVICE const i64* records) {
  Item item = {0, number, Index(p->src_offset), Index(p->dst_offset), 0, true};
  if (p->record_words == 0) {
    return item;
  }
  if (p->scanned) {
    u32 low = 0;
    u32 high = u32(p->count);
    while (high - low > 1) {
      u32 middle = low + (high - low) / 2;
      if (items_before(p, records, middle) <= number) {
        low = middle;
      } else {
        high = middle;
      }
    }
    item.region = low;
    item.rank = number - Index(items_before(p, records, low));
  } else {
    item.region = number;
    item.rank = take_digit(&item.region, &p->each);
  }
  u64 record = u64(item.region) * u64(p->record_words);
  item.src += Index(records[record + kRecordSrc]);
  item.dst += Index(records[record + kRecordDst]);
  item.alive = records[record + kRecordItems] != 0;
  item.slots = record + kRecordSlots;
  return item;
}

TC_FN Index slot_word(TC_DEVICE const i64* records, u64 slots, i64 slot,
                      SlotWord word) {
  return Index(records[slots + u64(slot * kSlotWords + word)]);
}

TC_FN TC_DEVICE const i64* bend_words(TC_DEVICE const i64* records, u64 slots,
                                      int slot) {
  return records + slots + slot * kSlotWords;
}

// The piece that begins at a position of a living region, on a side that bends.
TC_FN Piece bent_piece(TC_DEVICE const i64* words, int fold, Index position,
                       i64 count) {
  return piece_at(Boundary(fold), words[kBendExtent],
                  words[kBendStart] + i64(position) * words[kBendPace],
                  words[kBendPace], count);
}

// A source offset without its cell's number.
TC_FN Index address_of(TC_CONSTANT const Regions* p, Index src) {
  return TC_OWNER == kOwnerNone ? src
                                : Index(u64(src) & ((u64(1) << p->cell_shift) - 1));
}

TC_FN u64 source_element(TC_DEVICE const u8* src, TC_CONSTANT const Regions* p,
                         Index at) {
  return TC_FILLS ? p->value : load_element(src, address_of(p, at), size_of(TC_SRC));
}

// Where a cell's owner is kept. A claim takes the first free pair of words.
TC_FN u64 owner_word(TC_DEVICE u32* owners, TC_CONSTANT const Regions* p, u64 cell) {
  if (p->hash_bits == 0) {
    return cell;
  }
  u32 key = u32(cell) + 1;
  u32 place = key * 2654435761u >> (32 - p->hash_bits);
  for (;; place = (place + 1) & ((1u << p->hash_bits) - 1)) {
    u32 seen = atomic_load_word(owners + 2 * place);
    while (TC_OWNER == kOwnerClaim && seen == 0 &&
           !atomic_replace_word(owners + 2 * place, &seen, key)) {
    }
    if (seen == 0 || seen == key) {
      return 2 * place + 1;
    }
  }
}

// Claims a source element for a region, or says whether the region may use it.
TC_FN bool may_use(TC_DEVICE u32* owners, TC_CONSTANT const Regions* p, Index src,
                   Index region) {
  if (TC_OWNER == kOwnerNone) {
    return true;
  }
  TC_DEVICE u32* owner = owners + owner_word(owners, p, u64(src) >> p->cell_shift);
  if (TC_OWNER == kOwnerClaim) {
    atomic_max_word(owner, u32(region) + 1);
    return false;
  }
  return *owner == u32(region) + 1;
}
