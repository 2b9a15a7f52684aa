include(${TCOPY_ROOT}/cmake/mlx.cmake)

# The indexing functions of MLX's kernels. The rest of their header is Metal only.
set(kernels ${MLX_HOME}/include/mlx/backend/metal/kernels)
file(READ ${kernels}/utils.h utils)
string(REGEX MATCH "// Indexing utils.*// Elem to loc in a loop" indexing "${utils}")
file(CONFIGURE OUTPUT mlx/mlx_indexing.h CONTENT "${indexing}\n" @ONLY)

tcopy_add_module(
  _core ${TCOPY_MODULE_SOURCES} ${TCOPY_SOURCE}/backends/cpu/backend.cpp ${TCOPY_SOURCE}/backends/metal/backend.cpp
  ${TCOPY_SOURCE}/backends/cuda/backend.cpp ${TCOPY_SOURCE}/backends/cuda/compile.cpp
  backend.cpp cuda/api.cpp queue.cpp stock_kernels.cpp)
target_link_libraries(_core PRIVATE emulated_kernels)
target_include_directories(_core BEFORE PRIVATE . metal cuda)
target_include_directories(_core SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/mlx)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/mlx_tcopy)

set_property(SOURCE ${TCOPY_SOURCE}/backends/cpu/backend.cpp PROPERTY COMPILE_DEFINITIONS cpu_backend=native_backend)
set_property(SOURCE ${TCOPY_SOURCE}/backends/metal/backend.cpp PROPERTY COMPILE_DEFINITIONS
             gpu_backend=metal_backend is_in_host_memory=is_in_metal_memory)
set_property(SOURCE stock_kernels.cpp PROPERTY COMPILE_DEFINITIONS MLX_COPY_HEADER="${kernels}/copy.h")
set_property(SOURCE stock_kernels.cpp PROPERTY COMPILE_OPTIONS -fno-strict-aliasing -Wno-attributes)
