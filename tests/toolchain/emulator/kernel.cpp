#include "kernel.h"

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>

namespace emulator {

std::vector<std::uint32_t> shuffled(std::uint64_t count) {
  thread_local std::minstd_rand random;
  std::vector<std::uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  return order;
}

bool is_planted(std::string_view fault) {
  static const char* planted = std::getenv("TCOPY_PLANT");
  return planted && fault == planted;
}

void require(bool holds, std::string_view rule) {
  if (!holds) {
    std::fprintf(stderr, "emulator: %.*s\n", int(rule.size()), rule.data());
    std::abort();
  }
}

}  // namespace emulator
