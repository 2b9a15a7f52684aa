cmake_minimum_required(VERSION 3.25)

# MLX's wheels start at macOS 14.
set(CMAKE_OSX_DEPLOYMENT_TARGET 14.0 CACHE STRING "Oldest macOS to run on")
project(mlx_tcopy LANGUAGES CXX)

option(TCOPY_WERROR "Treat warnings as errors" OFF)

include(cmake/core.cmake)
include(cmake/mlx.cmake)

if(APPLE)
  set(gpu_sources csrc/backends/metal/backend.cpp)
  set(own_directory @loader_path)
else()
  set(gpu_sources csrc/backends/cuda/backend.cpp csrc/backends/cuda/compile.cpp)
  set(own_directory $ORIGIN)
endif()

tcopy_add_module(_core ${TCOPY_MODULE_SOURCES} csrc/backends/cpu/backend.cpp ${gpu_sources})
set_target_properties(_core PROPERTIES INSTALL_RPATH ${own_directory}/../mlx/lib)

install(TARGETS _core LIBRARY DESTINATION mlx_tcopy)
install(FILES ${CMAKE_BINARY_DIR}/mlx_tcopy/_built.py DESTINATION mlx_tcopy)
