// The work that one evaluation hands to an emulated GPU.
#pragma once

#include <mlx/array.h>

#include <map>

#include "kernel.h"

namespace emulator {

// Bytes passed by value, or a place in a buffer.
struct Binding {
  std::string bytes{};
  char* buffer = nullptr;
  std::size_t buffer_bytes = 0;
  std::int64_t offset = 0;
  bool is_output = false;
};

Binding binding_of(const mlx::core::array& array, std::int64_t offset, bool is_output);

struct Dispatch {
  const Kernel* kernel = nullptr;
  std::map<int, Binding> bindings{};
  Sides threads{};
  Sides group{};
  std::vector<std::size_t> after{};  // the dispatches that it must follow
};

struct Queue {
  static Queue& of_this_thread();

  // Runs the dispatches, and then the handlers.
  void run();

  std::vector<Dispatch> dispatches;
  std::vector<std::function<void()>> handlers;
};

}  // namespace emulator
