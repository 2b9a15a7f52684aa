# Finds MLX and nanobind in the building Python, and defines tcopy_add_module().
#
# MLX's own CMake package is not used. On macOS it names frameworks inside Xcode.app,
# and its CUDA build asks for a toolkit.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

function(tcopy_ask_python variable code)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "${code}" OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

tcopy_ask_python(nanobind_ROOT "import nanobind; print(nanobind.cmake_dir())")
tcopy_ask_python(MLX_VERSION "from importlib.metadata import version; print(version('mlx'))")
tcopy_ask_python(MLX_MODULE "from importlib.util import find_spec; print(find_spec('mlx.core').origin)")
find_package(nanobind CONFIG REQUIRED)

cmake_path(GET MLX_MODULE PARENT_PATH module_directory)
set(MLX_HOME ${module_directory} CACHE PATH "The folder with MLX's include and lib")
set(mlx_library ${MLX_HOME}/lib/libmlx${CMAKE_SHARED_LIBRARY_SUFFIX})

# MLX's symbols change between releases, so the wheel must require the one built against.
file(READ ${TCOPY_ROOT}/pyproject.toml project_file)
string(REGEX MATCH "\ndependencies = \\[\"mlx==([^\"]+)\"" _ "${project_file}")
if(NOT MLX_VERSION STREQUAL CMAKE_MATCH_1 OR NOT EXISTS ${mlx_library})
  message(FATAL_ERROR "The build needs MLX ${CMAKE_MATCH_1} with a back end, and found "
                      "${MLX_VERSION} in ${MLX_HOME}. Let pip isolate the build, as it does by default.")
endif()

file(WRITE ${CMAKE_BINARY_DIR}/mlx_tcopy/_built.py "MLX_VERSION = \"${MLX_VERSION}\"\n")

add_library(mlx SHARED IMPORTED)
set_target_properties(mlx PROPERTIES IMPORTED_LOCATION ${mlx_library})
target_include_directories(mlx INTERFACE ${MLX_HOME}/include)
# The layouts of MLX's encoders and allocator depend on NDEBUG.
target_compile_definitions(mlx INTERFACE NDEBUG)
if(APPLE)
  target_include_directories(mlx INTERFACE ${MLX_HOME}/include/metal_cpp)
  target_link_libraries(mlx INTERFACE objc)
endif()

file(GLOB TCOPY_MODULE_SOURCES CONFIGURE_DEPENDS ${TCOPY_SOURCE}/python/*.cpp ${TCOPY_SOURCE}/ops/*.cpp
     ${TCOPY_SOURCE}/backends/*.cpp)

function(tcopy_add_module name)
  nanobind_add_module(${name} NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN mlx ${ARGN})
  target_link_libraries(${name} PRIVATE tcopy_core mlx)
  if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(
      TARGET ${name} POST_BUILD
      COMMAND ${CMAKE_COMMAND} -DOURS=$<TARGET_FILE:${name}> -DTHEIRS=${MLX_MODULE} -P
              ${TCOPY_ROOT}/cmake/check_nanobind.cmake)
  endif()
endfunction()
