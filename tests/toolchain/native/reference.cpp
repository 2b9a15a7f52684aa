#include <bit>
#include <cmath>
#include <cstring>

#include "cases.h"

namespace tcopy::fuzz {
namespace {

// In place of an offset. An element has the least of those of its coordinates. An empty
// axis has one position, which is never moved but may be outside or clipped.
constexpr i64 kUnmoved = -1, kOutside = -2, kClipped = -3;

// As np.pad.
i64 index_on(__int128 index, i64 extent, Boundary mode) {
  if (mode == kRaise || mode == kClip) {
    return index >= 0 && index < extent ? i64(index)
           : mode == kClip              ? kClipped
                                        : kOutside;
  }
  if (mode == kEdge || extent == 1) {
    return index < 0 ? 0 : index >= extent ? extent - 1 : i64(index);
  }
  const i64 length = extent - (mode == kReflect),
            rest = (index % length + length) % length;
  return mode == kWrap || (index - rest) / length % 2 == 0 ? rest : extent - 1 - rest;
}

// The offset of each element of a region, in row-major order.
List select(const Tensor& tensor, const Region& region) {
  List ranks{0};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const i64 extent = tensor.shape[axis], origin = region.origin[axis],
              size = region.size[axis], step = region.step[axis];
    const Boundary mode = region.modes[axis];
    List indices, finer;
    for (i64 k = 0; k < size; ++k) {
      indices.push_back(index_on(__int128(origin) + k * step, extent, mode));
    }
    if (size <= 0) {
      const bool fits = mode != kRaise || (origin >= -(step < 0) && origin <= extent);
      indices = {mode == kClip ? kClipped : fits && size == 0 ? kUnmoved : kOutside};
    }
    for (i64 rank : ranks) {
      for (i64 index : indices) {
        finer.push_back(rank < 0 || index < 0 ? std::min(rank, index)
                                              : rank * extent + index);
      }
    }
    ranks = std::move(finer);
  }
  for (i64& rank : ranks) {
    rank = rank < 0 ? rank : tensor.offsets[rank];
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
    const List own = select(c.src, src_region), to = select(c.dst, dst_region);
    List from;
    bool fits = true;
    for (size_t i = 0; i < to.size(); ++i) {
      from.push_back(own[own.size() == to.size()
                             ? i
                             : broadcast_rank(i, src_region.size, dst_region.size)]);
      fits &= std::min(from[i], to[i]) != kOutside;
    }
    if (!fits) {
      expected.first_fault = std::min<u64>(expected.first_fault, r);
      continue;
    }
    for (size_t k = 0; k < to.size(); ++k) {
      const size_t i = c.backward ? to.size() - 1 - k : k;
      const i64 s = from[i];
      if (s < 0 || to[i] < 0) {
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
