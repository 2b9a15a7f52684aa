// The installed MLX's copy kernels, compiled unmodified as host code. Elements are
// instantiated by size alone, and converted as the kernel's name says.

#include <fstream>
#include <map>
#include <sstream>

#include "cpu/kernels/isa.h"
#include "kernel.h"

namespace emulator {
namespace {

using uint = std::uint32_t;
struct uint2 {
  uint x, y;
};
struct uint3 {
  uint x, y, z;
};
template <typename T, int>
struct vec {
  T x, y, z{};
};

template <int Size>
struct alignas(Size) Element {
  char bytes[Size];
};

template <typename U>
struct WorkPerThread {
  static constexpr int n = 8 / sizeof(U);
};

thread_local tcopy::cpu::Convert conversion;

template <typename U, typename T>
U cast_to(T value) {
  U result;
  if (conversion) {
    conversion(result.bytes, value.bytes, 1);
  } else {
    std::copy_n(value.bytes, std::min(sizeof(T), sizeof(U)), result.bytes);
  }
  return result;
}

#define METAL_FUNC inline
#define constant
#define device
#include <mlx_indexing.h>

// This uses the indexing functions.
#include <mlx/backend/metal/kernels/copy.h>
#undef constant
#undef device

struct Instance {
  const char* function;
  void (*run)(void* const* places);
};

template <auto Function>
void run(void* const* places) {
  call(Function, places);
}

#define INSTANCE(prefix, function, ...)                         \
  {                                                             \
    prefix, {                                                   \
      #function, run<function<T, U __VA_OPT__(, ) __VA_ARGS__>> \
    }                                                           \
  }

// The prefixes under which MLX's copy.metal instantiates each function.
template <typename T, typename U>
std::map<std::string, Instance> instances() {
  std::map<std::string, Instance> all{
      INSTANCE("s", copy_s, 1),        INSTANCE("v", copy_v, 1),
      INSTANCE("sn", copy_s),          INSTANCE("vn", copy_v),
      INSTANCE("s2", copy_s2),         INSTANCE("v2", copy_v2),
      INSTANCE("g1", copy_g_nd1, int), INSTANCE("g2", copy_g_nd2, int),
      INSTANCE("g3", copy_g_nd3, int), INSTANCE("gn2", copy_g, 2, int),
      INSTANCE("g1large", copy_g_nd1), INSTANCE("g2large", copy_g_nd2),
      INSTANCE("g3large", copy_g_nd3), INSTANCE("gn4large", copy_g, 4)};
  if constexpr (std::is_same_v<T, U>) {
    all.insert({INSTANCE("gg1", copy_gg_nd1, int), INSTANCE("gg2", copy_gg_nd2, int),
                INSTANCE("gg3", copy_gg_nd3, int), INSTANCE("ggn2", copy_gg, 2, int),
                INSTANCE("gg1large", copy_gg_nd1), INSTANCE("gg2large", copy_gg_nd2),
                INSTANCE("gg3large", copy_gg_nd3), INSTANCE("ggn4large", copy_gg, 4),
                INSTANCE("ggn2_dynamic", copy_gg_dynamic, 2, int),
                INSTANCE("ggn4large_dynamic", copy_gg_dynamic, 4)});
  }
  return all;
}

template <typename F>
auto with_element(tcopy::Type type, F f) {
  const int size = size_of(type);
  return size == 1   ? f(Element<1>())
         : size == 2 ? f(Element<2>())
         : size == 4 ? f(Element<4>())
                     : f(Element<8>());
}

// Takes a type's name off the front.
tcopy::Type take_type(std::string_view& text) {
  constexpr std::string_view names[] = {
      "bool_", "uint8", "uint16",  "uint32",  "uint64", "int8",     "int16",
      "int32", "int64", "float16", "float32", "?",      "bfloat16", "complex64"};
  auto found =
      std::ranges::find_if(names, [&](auto name) { return text.starts_with(name); });
  require(found != std::end(names),
          "A kernel's name must end in two of Metal's types.");
  text.remove_prefix(found->size());
  return tcopy::Type(found - names);
}

enum { kPosition = -1, kGrid = -2 };

// For each parameter as copy.h declares it: its buffer index, or one of the above.
std::vector<int> parameters_of(const std::string& function) {
  static const std::string text =
      (std::stringstream() << std::ifstream(MLX_COPY_HEADER).rdbuf()).str();
  const size_t at = text.find("void " + function + "(");
  std::stringstream signature(text.substr(at, text.find('{', at) - at));
  std::vector<int> parameters;
  for (std::string parameter; std::getline(signature, parameter, ',');) {
    const size_t index = parameter.find("[[buffer(");
    parameters.push_back(
        index != parameter.npos ? std::stoi(parameter.substr(index + 9))
        : parameter.find("thread_position_in_grid") != parameter.npos ? kPosition
        : parameter.find("threads_per_grid") != parameter.npos ? kGrid
                                                               : parameters.back() + 1);
  }
  return parameters;
}

}  // namespace

Kernel stock_kernel(std::string_view name) {
  const std::string prefix(name.substr(0, name.find("_copy")));
  name.remove_prefix(prefix.size() + 5);
  const tcopy::Type from = take_type(name), to = take_type(name);
  const Instance instance = with_element(from, [&]<typename T>(T) {
    return with_element(to,
                        [&]<typename U>(U) { return instances<T, U>().at(prefix); });
  });
  const std::vector<int> parameters = parameters_of(instance.function);
  Kernel kernel;
  std::ranges::copy_if(parameters, std::back_inserter(kernel.indices),
                       [](int index) { return index >= 0; });
  kernel.run = [=](void* const* buffers, Sides threads, Sides) {
    conversion = tcopy::cpu::kernels().conversions[from][to];
    uint3 position, grid{uint(threads[0]), uint(threads[1]), uint(threads[2])};
    std::vector<void*> places;
    for (int index : parameters) {
      places.push_back(index == kPosition ? &position
                       : index == kGrid   ? &grid
                                          : *buffers++);
    }
    for (uint number : shuffled(threads[0] * threads[1] * threads[2])) {
      position = {number % grid.x, number / grid.x % grid.y, number / grid.x / grid.y};
      instance.run(places.data());
    }
  };
  return kernel;
}

}  // namespace emulator
