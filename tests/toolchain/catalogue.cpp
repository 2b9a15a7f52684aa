// catalogue stock: every name that we can ask of mlx.metallib, one on a line.
// catalogue metal|cuda KERNEL SRC DST STORE LANES OWNER WIDE BENDS LISTS: the source of
// a program.

#include <iostream>
#include <set>

#include "gpu/stock.h"

using namespace tcopy;
using namespace tcopy::gpu;

namespace {

// Each branch in gpu/stock.cpp turns on the types, the rank, the count, the strides'
// pattern or `large`, so these cover them all.
void list_names(Type from, Type to, std::set<std::string>& names) {
  for (int variant = 0; variant < 6 * 16; ++variant) {
    const int rank = variant / 16;
    for (i64 extent : {i64(3), i64(8), i64(1) << 20, (i64(1) << 32) + 1}) {
      StockCopy copy{{}, from, to, 1, 0, bool(variant & 1)};
      i64 src_stride = variant & 2   ? 0
                       : variant & 4 ? 3
                                     : 1,
          dst_stride = variant & 8 ? 2 : 1;
      for (int d = 0; d < rank; ++d) {
        copy.nest.loops.push_back({d == 0 ? extent : 3, src_stride, dst_stride});
        src_stride = 5 * src_stride * copy.nest.loops.back().extent + 1;
        dst_stride *= copy.nest.loops.back().extent;
      }
      std::reverse(copy.nest.loops.begin(), copy.nest.loops.end());
      names.insert(stock_launch(copy).value_or(Launch()).stock);
      if (std::vector<i32> shape; from == to) {
        widen(copy, 0);
        names.insert(dynamic_launch(copy, 2, 4, shape).value_or(Launch()).stock);
      }
    }
  }
}

}  // namespace

int main(int, char** argv) {
  const std::string what = argv[1];
  if (what != "stock") {
    auto number = [&](int i) { return std::atoi(argv[i]); };
    // STORE is assign, fill, add, atomic add or reduced add.
    const int store = number(5);
    const Program program{
        Program::Kernel(number(2)),
        {Type(number(3)), Type(number(4)), store < 2 ? kAssign : kAdd},
        Access(std::max(store - 2, 0)),
        store == 1,
        number(6),
        Owner(number(7)),
        bool(number(8)),
        bool(number(9)),
        bool(number(10))};
    std::cout << program.source(what == "metal" ? Api::kMetal : Api::kCuda);
    return 0;
  }
  std::set<std::string> names;
  for (int pair = 0; pair < kTypeCount * kTypeCount; ++pair) {
    if (Type from = Type(pair / kTypeCount), to = Type(pair % kTypeCount);
        from != kFloat64 && to != kFloat64) {
      list_names(from, to, names);
    }
  }
  for (const std::string& name : names) {
    std::cout << name << '\n';
  }
}
