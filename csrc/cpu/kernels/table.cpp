// The kernel table of the instruction set that this file is compiled for.

#include "cpu/kernels/add.h"
#include "cpu/kernels/convert.h"
#include "cpu/kernels/locate.h"
#include "cpu/kernels/rows.h"
#include "cpu/kernels/shuffle.h"
#include "cpu/kernels/stream.h"
#include "cpu/kernels/transpose.h"

namespace tcopy::cpu {
namespace {

constexpr bool is_integer(Type t) {
  return t >= kUint8 && t <= kInt64;
}

// Signed and unsigned integers share their wrapping arithmetic.
constexpr Type without_sign(Type t) {
  return is_signed_integer(t) ? Type(t - kInt8 + kUint8) : t;
}

template <Type From, Type To>
constexpr Convert conversion() {
  if constexpr (From == To) {
    return nullptr;
  } else {
    constexpr bool narrows =
        To == kBool || (is_integer(To) && size_of(To) <= size_of(From));
    return convert_run < narrows ? without_sign(From) : From,
           From <= kInt64 ? without_sign(To) : To > ;
  }
}

template <Type T, int... To>
constexpr void list_type(Kernels& table, std::integer_sequence<int, To...>) {
  ((table.conversions[T][To] = conversion<T, Type(To)>()), ...);
  table.add[T] = add<without_sign(T)>;
  if constexpr (is_integer(T)) {
    table.locate[T] = locate<T>;
  }
}

template <int... T>
constexpr Kernels make_table(std::integer_sequence<int, T...> types) {
  Kernels table{};
  table.name = kName;
  table.shuffle_bytes = kShuffleBytes;
  table.masks_stores = kMasksStores;
  table.move = move;
  table.stream = kStreams ? stream : nullptr;
  table.write_tails = write_tails;
  table.finish_streaming = finish_streaming;
  table.splat = splat;
  table.transpose = transpose;
  table.convert = convert;
  table.ramp = ramp;
  list_shuffles<16>(table.shuffle[0]);
  list_shuffles<64>(table.shuffle[1]);
  (list_type<Type(T)>(table, types), ...);
  return table;
}

}  // namespace

extern constinit const Kernels TC_TABLE =
    make_table(std::make_integer_sequence<int, kTypeCount>());

}  // namespace tcopy::cpu
