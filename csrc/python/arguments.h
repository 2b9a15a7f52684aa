// From the Python spellings of origins, shapes and steps to a Request. This is C++
// because a decode step makes hundreds of calls that each move a few hundred bytes.
#pragma once

#include <nanobind/nanobind.h>

#include "ops/ops.h"

namespace tcopy {

namespace nb = nanobind;

// For refuse().
struct TypeError : nb::builtin_exception {
  explicit TypeError(const std::string& message)
      : builtin_exception(nb::exception_type::type_error, message.c_str()) {}
};

// An object's repr, cut short if it is long.
std::string quoted(nb::handle object);

struct RegionArguments {
  nb::handle origin;
  nb::handle shape;
  nb::handle step;
};

// Fills in the axes of both sides, the tables and `stack`. The request's function,
// views and other flags are already set. `dst_rank` is unused in a read.
void parse_regions(Call& call, const RegionArguments& dst, int dst_rank,
                   const RegionArguments& src, int src_rank);

}  // namespace tcopy
