// Chooses the kernels' instruction set at run time.

#include <atomic>
#include <vector>

#include "cpu/kernels/isa.h"
#include "plan/message.h"

namespace tcopy::cpu {

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels;

std::span<const Kernels* const> supported_kernels() {
  static const auto& tables = *[] {
    auto* found = new std::vector<const Kernels*>;  // outlives work at exit
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      found->push_back(&avx512_kernels);
    }
    if (__builtin_cpu_supports("avx2")) {  // every such processor has F16C
      found->push_back(&avx2_kernels);
    }
#endif
    found->push_back(&baseline_kernels);
    return found;
  }();
  return tables;
}

static std::atomic<const Kernels*> chosen = supported_kernels().front();

const Kernels& kernels() {
  return *chosen.load(std::memory_order_relaxed);
}

void use_kernels(std::string_view name) {
  for (const Kernels* table : supported_kernels()) {
    if (name == table->name) {
      return chosen.store(table);
    }
  }
  refuse("use_instruction_set", "This processor cannot run ", name, ".");
}

}  // namespace tcopy::cpu
