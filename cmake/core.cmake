# tcopy_core: the planner, the CPU kernels and the GPU launch logic. It needs neither MLX
# nor Python, so the native tests build it alone.

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH TCOPY_ROOT)
set(TCOPY_SOURCE ${TCOPY_ROOT}/csrc)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

add_library(tcopy_options INTERFACE)
target_include_directories(tcopy_options INTERFACE ${TCOPY_SOURCE})
target_compile_options(tcopy_options INTERFACE -Wall -Wextra $<$<BOOL:${TCOPY_WERROR}>:-Werror>)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${TCOPY_SOURCE}/plan/*.cpp ${TCOPY_SOURCE}/cpu/*.cpp
     ${TCOPY_SOURCE}/gpu/*.cpp)
list(FILTER core_sources EXCLUDE REGEX kernels/table.cpp$)
add_library(tcopy_core STATIC ${core_sources})
target_link_libraries(tcopy_core PUBLIC tcopy_options Threads::Threads)

# program.cpp embeds the text of the GPU kernels.
file(GLOB embedded ${TCOPY_SOURCE}/gpu/kernels/*.h ${TCOPY_SOURCE}/plan/*.h
     ${TCOPY_SOURCE}/gpu/preludes/*.h)
set_source_files_properties(${TCOPY_SOURCE}/gpu/program.cpp PROPERTIES OBJECT_DEPENDS "${embedded}")

# The CPU kernels, once for each instruction set. isa.cpp chooses at run time.
function(tcopy_add_kernels name)
  add_library(tcopy_${name} OBJECT ${TCOPY_SOURCE}/cpu/kernels/table.cpp)
  target_link_libraries(tcopy_${name} PRIVATE tcopy_options)
  target_compile_options(tcopy_${name} PRIVATE -fno-trapping-math ${ARGN})
  target_sources(tcopy_core PRIVATE $<TARGET_OBJECTS:tcopy_${name}>)
endfunction()

tcopy_add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  tcopy_add_kernels(avx2 -mavx2 -mf16c)
  tcopy_add_kernels(avx512 -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mf16c
                    -mprefer-vector-width=512)
endif()
