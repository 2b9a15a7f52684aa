# The builds that tests/support/toolchain.py makes: sanitized, for Arm, and with emulated GPUs.

cmake_minimum_required(VERSION 3.25)
project(mlx_tcopy_tests LANGUAGES CXX)

set(TCOPY_WERROR ON)
include(../../cmake/core.cmake)

add_executable(fuzz native/cases.cpp native/fuzz.cpp native/halves.cpp native/reference.cpp)
target_link_libraries(fuzz PRIVATE tcopy_core)

if(TCOPY_EMULATOR)
  add_executable(catalogue catalogue.cpp)
  target_link_libraries(catalogue PRIVATE tcopy_core)
  add_subdirectory(emulator)
endif()
