#include <bit>
#include <cmath>
#include <cstring>

#include "cases.h"

namespace tcopy::fuzz {
namespace {

constexpr i64 kOutside = -1;

// The offset of each element of a region, in row-major order.
List select(const Tensor& tensor, const Region& region, bool& fits) {
  List ranks{0};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const i64 extent = tensor.shape[axis], origin = region.origin[axis],
              size = region.size[axis];
    const bool wraps = region.wraps[axis];
    fits &= size >= 0 &&
            (wraps || (origin >= -(region.step[axis] < 0) && origin <= extent));
    List indices, finer;
    for (i64 k = 0; k < size; ++k) {
      __int128 index = __int128(origin) + k * region.step[axis];
      index = wraps ? (index % extent + extent) % extent : index;
      indices.push_back(index >= 0 && index < extent ? i64(index) : kOutside);
      fits &= indices.back() != kOutside;
    }
    for (i64 rank : ranks) {
      for (i64 index : indices) {
        finer.push_back(rank == kOutside || index == kOutside ? kOutside
                                                              : rank * extent + index);
      }
    }
    ranks = std::move(finer);
  }
  for (i64& rank : ranks) {
    rank = rank == kOutside ? kOutside : tensor.offsets[rank];
  }
  return ranks;
}

// The rank in `from` of the element that broadcasts to a rank in `to`.
i64 broadcast_rank(i64 rank, const List& from, const List& to) {
  i64 result = 0;
  for (i64 axis = std::ssize(to) - 1, stride = 1; axis >= 0; stride *= from[axis--]) {
    result += rank % to[axis] % from[axis] * stride;
    rank /= to[axis];
  }
  return result;
}

}  // namespace

Expected expect(const Case& c, const List& source, List target) {
  Expected expected;
  const bool to_bool = (c.backward ? c.src : c.dst).operand.type == kBool;
  List left = source;
  for (size_t turn = 0; turn < c.regions.size(); ++turn) {
    const size_t r = c.backward ? c.regions.size() - 1 - turn : turn;
    const auto& [src_region, dst_region] = c.regions[r];
    bool fits = true;
    const List from = select(c.src, src_region, fits),
               to = select(c.dst, dst_region, fits);
    if (!fits && !c.request.clip) {
      expected.first_fault = std::min<u64>(expected.first_fault, r);
      continue;
    }
    for (size_t k = 0; k < to.size(); ++k) {
      const size_t i = c.backward ? to.size() - 1 - k : k;
      const i64 s = from[from.size() == to.size()
                             ? i
                             : broadcast_rank(i, src_region.size, dst_region.size)];
      if (s == kOutside || to[i] == kOutside) {
        continue;
      }
      const i64 d = to[i] + (c.request.read ? r * to.size() : 0);
      i64& place = target[c.backward ? s : d];
      place = (c.backward || c.combine == kAdd ? place : 0) +
              (c.backward ? left[d] : source[s]);
      place = to_bool ? place != 0 : place;
      if (c.backward && c.combine == kAssign) {
        left[d] = 0;
      }
    }
  }
  expected.values = std::move(target);
  return expected;
}

void encode(i64 value, Type type, char* element) {
  const int digits = type == kBfloat16 ? 8 : type == kFloat16 ? 11 : 64;
  if (const int lost = std::bit_width(u64(value)) - digits; lost > 0) {
    value = i64(std::nearbyint(std::ldexp(value, -lost))) << lost;
  }
  const u32 single = std::bit_cast<u32>(float(value));
  const u64 bits = type == kFloat64 ? std::bit_cast<u64>(double(value))
                   : type == kFloat32 || type == kComplex64 ? single
                   : type == kBfloat16                      ? single >> 16
                   : type == kFloat16 ? (value == 0 ? 0 : (single - (112u << 23)) >> 13)
                                      : value;
  std::memcpy(element, &bits, size_of(type));
}

}  // namespace tcopy::fuzz
