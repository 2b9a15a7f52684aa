// The functions that make lazy results. Their arguments are in mlx_tcopy/_core.pyi.
#pragma once

#include <nanobind/nanobind.h>

namespace tcopy {

void bind_calls(nanobind::module_& m);

}  // namespace tcopy
