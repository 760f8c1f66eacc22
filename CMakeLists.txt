cmake_minimum_required(VERSION 3.18...3.31)
project(rpt LANGUAGES CXX)

option(RPT_SANITIZE "Build with the address and undefined-behaviour sanitisers (GCC, Clang)" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT SKBUILD AND NOT nanobind_ROOT)
  # scikit-build-core puts nanobind on the search path. Plain CMake has to ask for it.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

# NOMINSIZE: nanobind otherwise optimises for size, and the pixel loops are not vectorised.
nanobind_add_module(_postproc NOMINSIZE
  cpp_postproc/extract.cpp
  cpp_postproc/geometry.cpp
  cpp_postproc/grow.cpp
  cpp_postproc/module.cpp
  cpp_postproc/outlines.cpp
  cpp_postproc/picture.cpp
  cpp_postproc/quads.cpp
  cpp_postproc/regions.cpp
  cpp_postproc/simplify.cpp
  cpp_postproc/words.cpp)
target_compile_features(_postproc PRIVATE cxx_std_17)

if(NOT MSVC)
  # No -ffast-math: the code relies on comparisons with NaN being false.
  target_compile_options(_postproc PRIVATE -Wall -Wextra -fno-math-errno -fno-trapping-math)
endif()

if(RPT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_options(_postproc PRIVATE ${sanitizers} -g -fno-omit-frame-pointer)
  target_compile_definitions(_postproc PRIVATE _GLIBCXX_ASSERTIONS)
  target_link_options(_postproc PRIVATE ${sanitizers})
endif()

install(TARGETS _postproc LIBRARY DESTINATION rpt_runtime)
