// A GPU kernel that runs on the host.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace emulator {

using Sides = std::array<std::uint64_t, 3>;

struct Kernel {
  // For each parameter that takes a buffer, in order: the index that the source gives
  // it.
  std::vector<int> indices;
  // The size of a first parameter that CUDA passes by value.
  std::size_t value_bytes = 0;
  std::function<void(void* const* buffers, Sides threads, Sides group)> run;
};

// One of ours, specialised as its source text says.
Kernel our_kernel(std::string_view source, std::string_view function);

// One of MLX's, by its name in mlx.metallib.
Kernel stock_kernel(std::string_view name);

// 0 ... count - 1 in a new order.
std::vector<std::uint32_t> shuffled(std::uint64_t count);

bool is_planted(std::string_view fault);

// Ends the process, as a device would fault.
void require(bool holds, std::string_view rule);

// Calls a kernel whose parameter i is a pointer `places[i]`, or the value there.
template <typename Result, typename... Parameters>
Result call(Result (*kernel)(Parameters...), void* const* places) {
  auto argument = []<typename P>(void* place) -> P {
    if constexpr (std::is_pointer_v<P>) {
      return static_cast<P>(place);
    } else {
      return *static_cast<std::remove_reference_t<P>*>(place);
    }
  };
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return kernel(argument.template operator()<Parameters>(places[I])...);
  }(std::index_sequence_for<Parameters...>());
}

}  // namespace emulator
