// Compiles our kernels with NVRTC at first use. Needs no MLX.
#pragma once

#include "backends/cuda/driver.h"
#include "gpu/program.h"

namespace tcopy::cuda {

// Machine code for an architecture such as 90.
std::string compile(const gpu::Program& program, int architecture);

// The program's kernel on the current device.
CUfunc_st* kernel_of(const gpu::Program& program);

// Throws for a driver status other than success.
void check(int status, const char* action);

}  // namespace tcopy::cuda
