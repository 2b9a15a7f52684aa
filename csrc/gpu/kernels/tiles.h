// Transposes through shared memory, so that both sides are accessed along their rows. A
// work item is one square tile of the last two loops: the source is contiguous along
// the second last, and the destination along the last.

TC_FN u32 tile_side() {
  return size_of(TC_DST) == 8 ? kTileSide / 2 : kTileSide;
}

// The spare cell in each row spreads a column over the memory banks.
TC_FN u32 cell_of(u32 row, u32 column) {
  return (row * (tile_side() + 1) + column) * (size_of(TC_DST) == 8 ? 2 : 1);
}

TC_KERNEL_WITH_BARRIERS(copy_tiles)(TC_PARAMS(NestParams) p TC_BUFFER(0),
                                    TC_DEVICE const u8* src TC_BUFFER(1),
                                    TC_DEVICE u8* dst TC_BUFFER(2),
                                    TC_DEVICE const i64* records TC_BUFFER(3)
                                        TC_POSITION) {
  TC_SHARED(u32, cells, kTileSide * (kTileSide + 1));
  int in = size_of(TC_SRC);
  int out = size_of(TC_DST);
  u32 side = tile_side();
  u32 packs = side / TC_LANES;  // in a row of the tile
  Index src_pitch = Index(p.loops[p.rank - 1].src_stride);
  Index dst_pitch = Index(p.loops[p.rank - 2].dst_stride);

  for (Index number = TC_GROUP; number < Index(p.regions.items); number += TC_GROUPS) {
    Item item = find_item(number, &p.regions, records);
    Index x = take_digit(&item.rank, &p.loops[p.rank - 1].extent) * side;
    Index y = take_digit(&item.rank, &p.loops[p.rank - 2].extent) * side;
    for (int i = int(p.rank) - 3; i >= 0; --i) {
      Index k = take_digit(&item.rank, &p.loops[i].extent);
      item.src += k * Index(p.loops[i].src_stride);
      item.dst += k * Index(p.loops[i].dst_stride);
    }
    item.src += x * src_pitch + y;
    item.dst += y * dst_pitch + x;
    u32 width = u32(Index(p.length) - x < side ? Index(p.length) - x : side);
    u32 height = u32(Index(p.height) - y < side ? Index(p.height) - y : side);

    TC_UNROLL
    for (u32 turn = 0; turn < side * packs; turn += kGroupThreads) {
      u32 i = (turn + TC_LANE) / packs;
      u32 j = (turn + TC_LANE) % packs * TC_LANES;
      if (i < width) {
        Index at = item.src + i * src_pitch + j;
        bool wide = item.alive && j + TC_LANES <= height && at % TC_LANES == 0;
        Pack pack = wide ? load_pack(src, at, in) : empty_pack();
        TC_UNROLL
        for (int lane = 0; lane < TC_LANES; ++lane) {
          if (!wide && item.alive && j + lane < height) {
            set_lane(&pack, lane, in, load_element(src, at + lane, in));
          }
          u64 bits = item.alive ? converted(lane_of(&pack, lane, in)) : p.regions.gap;
          cells[cell_of(i, j + lane)] = u32(bits);
          if (out == 8) {
            cells[cell_of(i, j + lane) + 1] = u32(bits >> 32);
          }
        }
      }
    }
    TC_BARRIER;

    TC_UNROLL
    for (u32 turn = 0; turn < side * packs; turn += kGroupThreads) {
      u32 j = (turn + TC_LANE) / packs;
      u32 i = (turn + TC_LANE) % packs * TC_LANES;
      if (j < height && (item.alive || p.regions.fills_gaps)) {
        Index at = item.dst + j * dst_pitch + i;
        bool wide = i + TC_LANES <= width && at % TC_LANES == 0;
        Pack pack = empty_pack();
        TC_UNROLL
        for (int lane = 0; lane < TC_LANES; ++lane) {
          if (i + lane < width) {
            u32 cell = cell_of(i + lane, j);
            u64 bits =
                out == 8 ? u64(cells[cell + 1]) << 32 | cells[cell] : u64(cells[cell]);
            set_lane(&pack, lane, out, bits);
            if (!wide) {
              store_element(dst, at + lane, out, bits);
            }
          }
        }
        if (wide) {
          store_pack(dst, at, out, &pack);
        }
      }
    }
    TC_BARRIER;
  }
}
