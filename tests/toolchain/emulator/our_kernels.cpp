// The host's prelude for csrc/gpu/kernels, and a scheduler for their threads.

#include <coroutine>
#include <cstring>

#include "kernel.h"

namespace emulator {
namespace {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

struct alignas(16) uint4 {
  u32 x, y, z, w;
};

// What a device's compiler would have as constants.
struct Defines {
  int src, dst, combine, access, fills, lanes, owner, bends, lists;
};

struct Running {
  Defines defines;
  u32 group, groups, lane;
  std::vector<u8> shared;
};
thread_local Running* running;

void* shared_memory(size_t bytes) {
  require(bytes <= 32 << 10, "A group has 32 KB of shared memory.");
  running->shared.resize(bytes, 0xa5);
  return running->shared.data();
}

// A thread that can wait at a barrier.
struct Thread {
  struct promise_type {
    Thread get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::abort(); }
  };
  std::coroutine_handle<> handle;
};

uint4 four_words(u32 x, u32 y, u32 z, u32 w) {
  return {x, y, z, w};
}
float float_from_bits(u32 bits) {
  return __builtin_bit_cast(float, bits);
}
u32 bits_of_float(float value) {
  return __builtin_bit_cast(u32, value);
}
float half_to_float(u16 bits) {
  return __builtin_bit_cast(_Float16, bits);
}
u16 float_to_half(float value) {
  return __builtin_bit_cast(u16, _Float16(value));
}
u32 atomic_load_word(u32* word) {
  return *word;
}
u32 atomic_add_word(u32* word, u32 value) {
  return std::exchange(*word, *word + value);
}
void atomic_max_word(u32* word, u32 value) {
  *word = std::max(*word, value);
}
void atomic_add_float(u32* word, float value) {
  *word = bits_of_float(float_from_bits(*word) + value);
}

// Every other try fails, as a weak exchange may.
bool atomic_replace_word(u32* word, u32* seen, u32 next) {
  thread_local bool fails = false;
  if ((fails = !fails) || *word != *seen) {
    *seen = *word;
    return false;
  }
  *word = next;
  return true;
}

#define TC_FN inline
#define TC_DEVICE
#define TC_CONSTANT
#define TC_THREAD
#define TC_SHARED(type, name, count) \
  type* name = static_cast<type*>(shared_memory(sizeof(type) * (count)))
#define TC_BARRIER co_await std::suspend_always()
#define TC_UNROLL
#define TC_KERNEL(name) void name
#define TC_KERNEL_WITH_BARRIERS(name) Thread name
#define TC_PARAMS(type) const type&
#define TC_BUFFER(index)
#define TC_POSITION
#define TC_GROUP running->group
#define TC_GROUPS running->groups
#define TC_LANE running->lane
#define TC_SRC Type(running->defines.src)
#define TC_DST Type(running->defines.dst)
#define TC_COMBINE Combine(running->defines.combine)
#define TC_ACCESS Access(running->defines.access)
#define TC_FILLS running->defines.fills
#define TC_LANES running->defines.lanes
#define TC_OWNER Owner(running->defines.owner)
#define TC_BENDS running->defines.bends
#define TC_LISTS running->defines.lists

#include "gpu/kernels/params.h"
#include "plan/fold.h"
#include "plan/types.h"

// Needs fold.h.
#include "plan/cut.h"

template <typename... Parameters>
void run_group(void (*kernel)(Parameters...), void* const* buffers) {
  for (u32 lane : shuffled(kGroupThreads)) {
    running->lane = lane;
    call(kernel, buffers);
  }
}

template <typename... Parameters>
void run_group(Thread (*kernel)(Parameters...), void* const* buffers) {
  std::vector<std::coroutine_handle<>> threads;
  for (u32 lane = 0; lane < kGroupThreads; ++lane) {
    threads.push_back(call(kernel, buffers).handle);
  }
  for (u32 done = 0; done == 0;) {
    for (u32 lane : shuffled(kGroupThreads)) {
      running->lane = lane;
      do {
        threads[lane].resume();
      } while (is_planted("group-barrier") && !threads[lane].done());
      done += threads[lane].done();
    }
    require(done % kGroupThreads == 0, "All threads of a group must reach a barrier.");
  }
  std::ranges::for_each(threads, &std::coroutine_handle<>::destroy);
}

template <typename Result, typename Params, typename... Buffers>
Kernel wrap(Result (*kernel)(const Params&, Buffers...), Defines defines) {
  return {{}, sizeof(Params), [=](void* const* buffers, Sides threads, Sides group) {
            require(group == Sides{kGroupThreads, 1, 1} &&
                        threads[0] % kGroupThreads == 0 && threads[1] * threads[2] == 1,
                    "Our kernels run in whole groups along one side.");
            // Here a copy kernel always has a list's parameters, which may go unbound.
            std::array<void*, 1 + sizeof...(Buffers)> places{};
            const bool has_spares = places.size() > kLaunchItems && !defines.lists;
            std::copy_n(buffers, places.size() - (has_spares ? kLaunchItems - 1 : 0),
                        places.begin());
            for (u32 number : shuffled(threads[0] / kGroupThreads)) {
              Running state{defines, number, u32(threads[0] / kGroupThreads), 0, {}};
              running = &state;
              run_group(kernel, places.data());
            }
          }};
}

namespace narrow {
using Index = u32;
#include "programs.h"
}  // namespace narrow

namespace wide {
using Index = u64;
#include "programs.h"
}  // namespace wide

int number_after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  require(at != text.npos, mark);
  return std::atoi(&text[text.find_first_of("0123456789", at + mark.size())]);
}

}  // namespace

Kernel our_kernel(std::string_view source, std::string_view function) {
  const Defines defines{number_after(source, "#define TC_SRC"),
                        number_after(source, "#define TC_DST"),
                        number_after(source, "#define TC_COMBINE"),
                        number_after(source, "#define TC_ACCESS"),
                        number_after(source, "#define TC_FILLS"),
                        number_after(source, "#define TC_LANES"),
                        number_after(source, "#define TC_OWNER"),
                        number_after(source, "#define TC_BENDS"),
                        number_after(source, "#define TC_LISTS")};
  Kernel kernel = source.find("typedef u64 Index") != source.npos
                      ? wide::find(function, defines)
                      : narrow::find(function, defines);
  const size_t at = source.find("(" + std::string(function) + ")(");
  require(at != source.npos, "The source must hold the function.");
  std::string_view signature = source.substr(at, source.find('{', at) - at);
  for (size_t i; (i = signature.find("TC_BUFFER(")) != signature.npos;
       signature.remove_prefix(i + 1)) {
    kernel.indices.push_back(number_after(signature, "TC_BUFFER("));
  }
  for (int item = 1; item < kLaunchItems && defines.lists; ++item) {
    kernel.indices.push_back(
        number_after(source, "TC_ITEM(" + std::to_string(item) + ","));
  }
  return kernel;
}

}  // namespace emulator

// For the test of benchmarks/cuda.
extern "C" [[gnu::visibility("default")]] void emulate(const char* source,
                                                       const char* function,
                                                       unsigned groups,
                                                       void* const* buffers) {
  emulator::our_kernel(source, function)
      .run(buffers, {groups * 256ul, 1, 1}, {256, 1, 1});
}
