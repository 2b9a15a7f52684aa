#include <cmath>

#include "cases.h"
#include "cpu/kernels/isa.h"

namespace tcopy::fuzz {
namespace {

using u16 = std::uint16_t;

template <typename To, typename From>
std::vector<To> converted(const std::vector<From>& values, Type from, Type to) {
  std::vector<To> result(values.size());
  cpu::kernels().conversions[from][to](reinterpret_cast<char*>(result.data()),
                                       reinterpret_cast<const char*>(values.data()),
                                       values.size());
  return result;
}

double value_of(u16 bits, int fraction_bits) {
  const int top = 0x7fff >> fraction_bits, exponent = bits >> fraction_bits & top;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const double size = exponent == top
                          ? (fraction ? NAN : INFINITY)
                          : std::ldexp(fraction + (exponent ? 1 << fraction_bits : 0),
                                       std::max(exponent, 1) - top / 2 - fraction_bits);
  return bits >> 15 ? -size : size;
}

bool converts(Type type, int fraction_bits) {
  std::vector<u16> all, nearest;
  std::vector<float> near;
  for (int bits = 0; bits < 1 << 16; ++bits) {
    all.push_back(bits);
    const double here = value_of(bits, fraction_bits),
                 next = value_of(bits + 1, fraction_bits);
    if (std::isfinite(here) && std::isfinite(next)) {
      const float tie = (here + next) / 2;
      near.insert(near.end(), {float(here), std::nextafter(tie, 0.0f), tie,
                               std::nextafter(tie, float(next))});
      nearest.insert(nearest.end(),
                     {u16(bits), u16(bits), u16(bits + bits % 2), u16(bits + 1)});
    }
  }
  const std::vector<float> widened = converted<float>(all, type, kFloat32);
  return converted<u16>(near, kFloat32, type) == nearest &&
         std::ranges::all_of(all, [&](u16 bits) {
           const double exact = value_of(bits, fraction_bits);
           return std::isnan(exact) ? std::isnan(widened[bits])
                                    : widened[bits] == exact;
         });
}

}  // namespace

bool halves_convert() {
  return converts(kFloat16, 10) && converts(kBfloat16, 7);
}

}  // namespace tcopy::fuzz
