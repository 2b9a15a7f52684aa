// Elements as bits: loading, converting, adding and storing one, or a vector of them.

TC_FN u64 load_element(TC_DEVICE const u8* base, u64 index, int size) {
  return size == 1   ? u64(base[index])
         : size == 2 ? u64(((TC_DEVICE const u16*)base)[index])
         : size == 4 ? u64(((TC_DEVICE const u32*)base)[index])
                     : ((TC_DEVICE const u64*)base)[index];
}

TC_FN void store_element(TC_DEVICE u8* base, u64 index, int size, u64 bits) {
  if (size == 1) {
    base[index] = u8(bits);
  } else if (size == 2) {
    ((TC_DEVICE u16*)base)[index] = u16(bits);
  } else if (size == 4) {
    ((TC_DEVICE u32*)base)[index] = u32(bits);
  } else {
    ((TC_DEVICE u64*)base)[index] = bits;
  }
}

// TC_LANES elements, which is 16 bytes at most.
struct Pack {
  u32 words[4];
};

TC_FN Pack empty_pack() {
  Pack pack = {{0, 0, 0, 0}};
  return pack;
}

TC_FN u64 lane_of(TC_THREAD const Pack* pack, int lane, int size) {
  if (size == 8) {
    return u64(pack->words[2 * lane]) | u64(pack->words[2 * lane + 1]) << 32;
  }
  return pack->words[lane * size / 4] >> (lane * size % 4 * 8) &
         ~u32(0) >> (32 - 8 * size);
}

// The lane must still be zero.
TC_FN void set_lane(TC_THREAD Pack* pack, int lane, int size, u64 bits) {
  if (size == 8) {
    pack->words[2 * lane] = u32(bits);
    pack->words[2 * lane + 1] = u32(bits >> 32);
  } else {
    pack->words[lane * size / 4] |= (u32(bits) & ~u32(0) >> (32 - 8 * size))
                                    << (lane * size % 4 * 8);
  }
}

// `index` is a multiple of TC_LANES.
TC_FN Pack load_pack(TC_DEVICE const u8* base, Index index, int size) {
  Pack pack = empty_pack();
  if (TC_LANES * size == 16) {
    uint4 v = ((TC_DEVICE const uint4*)base)[index / TC_LANES];
    pack.words[0] = v.x;
    pack.words[1] = v.y;
    pack.words[2] = v.z;
    pack.words[3] = v.w;
  } else {
    set_lane(&pack, 0, TC_LANES * size,
             load_element(base, index / TC_LANES, TC_LANES * size));
  }
  return pack;
}

TC_FN void store_pack(TC_DEVICE u8* base, Index index, int size,
                      TC_THREAD const Pack* pack) {
  if (TC_LANES * size == 16) {
    ((TC_DEVICE uint4*)base)[index / TC_LANES] =
        four_words(pack->words[0], pack->words[1], pack->words[2], pack->words[3]);
  } else {
    store_element(base, index / TC_LANES, TC_LANES * size,
                  lane_of(pack, 0, TC_LANES * size));
  }
}

TC_FN bool is_floating(Type type) {
  return type >= kFloat16;
}

TC_FN i64 widened(u64 bits, Type type) {
  return type == kBool    ? i64(bits != 0)
         : type == kInt8  ? i64(i8(bits))
         : type == kInt16 ? i64(short(bits))
         : type == kInt32 ? i64(i32(bits))
                          : i64(bits);
}

// Of a complex number, the real part.
TC_FN float to_float(u64 bits, Type type) {
  return type == kFloat16    ? half_to_float(u16(bits))
         : type == kBfloat16 ? float_from_bits(u32(bits) << 16)
         : is_floating(type) ? float_from_bits(u32(bits))
         : type == kUint64   ? float(bits)
         : type == kInt64    ? float(i64(bits))
         : type == kUint32   ? float(u32(bits))
                             : float(i32(widened(bits, type)));
}

TC_FN u64 from_float(float value, Type type) {
  u32 bits = bits_of_float(value);
  if (type == kBfloat16) {
    bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return is_nan ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  return type == kFloat16    ? u64(float_to_half(value))
         : is_floating(type) ? u64(bits)
         : type == kUint64   ? u64(value)
         : type == kInt64    ? u64(i64(value))
         : type == kUint32   ? u64(u32(value))
                             : u64(u32(i32(value)));
}

// From TC_SRC to TC_DST. Bits above the destination's size mean nothing.
TC_FN u64 converted(u64 bits) {
  if (TC_SRC == TC_DST) {
    return bits;
  }
  if (TC_DST == kBool) {
    // By bits, since a GPU may flush subnormals to zero.
    u64 signs = TC_SRC == kComplex64  ? u64(0x80000000u) << 32 | 0x80000000u
                : is_floating(TC_SRC) ? u64(1) << (8 * size_of(TC_SRC) - 1)
                                      : 0;
    return (bits & ~signs) != 0;
  }
  if (is_floating(TC_SRC) || is_floating(TC_DST)) {
    return from_float(to_float(bits, TC_SRC), TC_DST);
  }
  return u64(widened(bits, TC_SRC));
}

// Of two TC_DST elements.
TC_FN u64 added(u64 a, u64 b) {
  if (TC_DST == kBool) {
    return (a | b) != 0;
  }
  if (!is_floating(TC_DST)) {
    return a + b;
  }
  u64 sum = from_float(to_float(a, TC_DST) + to_float(b, TC_DST), TC_DST);
  if (TC_DST == kComplex64) {
    sum |= u64(bits_of_float(to_float(a >> 32, TC_DST) + to_float(b >> 32, TC_DST)))
           << 32;
  }
  return sum;
}

// Only 32-bit atomics are on every device.
TC_FN void add_atomically(TC_DEVICE u8* base, u64 index, u64 bits) {
  int size = size_of(TC_DST);
  TC_DEVICE u32* word = (TC_DEVICE u32*)base + index * size / 4;
  if (TC_DST == kFloat32 || TC_DST == kComplex64) {
    atomic_add_float(word, float_from_bits(u32(bits)));
    if (size == 8) {
      atomic_add_float(word + 1, float_from_bits(u32(bits >> 32)));
    }
  } else if (size >= 4) {
    u32 before = atomic_add_word(word, u32(bits));
    if (size == 8) {
      atomic_add_word(word + 1, u32(bits >> 32) + u32(before + u32(bits) < before));
    }
  } else {
    u32 shift = u32(index * size % 4) * 8;
    u32 mask = ~u32(0) >> (32 - 8 * size);
    u32 seen = atomic_load_word(word);
    u32 next;
    do {
      u32 sum = u32(added(seen >> shift & mask, bits & mask)) & mask;
      next = (seen & ~(mask << shift)) | sum << shift;
    } while (!atomic_replace_word(word, &seen, next));
  }
}

// Stores one converted element as TC_COMBINE and TC_ACCESS say.
TC_FN void put(TC_DEVICE u8* dst, u64 index, u64 bits) {
  int size = size_of(TC_DST);
  if (TC_COMBINE == kAssign) {
    store_element(dst, index, size, bits);
  } else if (TC_ACCESS == kAccessAlone) {
    store_element(dst, index, size, added(load_element(dst, index, size), bits));
  } else {
    add_atomically(dst, index, bits);
  }
}
