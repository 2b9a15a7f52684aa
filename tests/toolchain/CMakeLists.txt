# The builds that tests/support/toolchain.py makes: sanitized, for Arm, and with emulated GPUs.

cmake_minimum_required(VERSION 3.25)
project(mlx_tcopy_tests LANGUAGES CXX)

set(TCOPY_WERROR ON)
include(../../cmake/core.cmake)

add_executable(fuzz native/cases.cpp native/fuzz.cpp native/halves.cpp native/nests.cpp
                    native/reference.cpp)
target_link_libraries(fuzz PRIVATE tcopy_core)

if(TCOPY_EMULATOR)
  add_library(emulated_kernels OBJECT emulator/kernel.cpp emulator/our_kernels.cpp)
  target_link_libraries(emulated_kernels PRIVATE tcopy_options)
  # Kernels read one buffer as words of several sizes, which every device allows.
  target_compile_options(emulated_kernels PRIVATE -fno-strict-aliasing -Wno-attributes)
  target_link_libraries(fuzz PRIVATE emulated_kernels)
  target_compile_definitions(fuzz PRIVATE TCOPY_EMULATOR)
  add_executable(catalogue catalogue.cpp)
  target_link_libraries(catalogue PRIVATE tcopy_core)
  add_subdirectory(emulator)
endif()
