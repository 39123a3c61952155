cmake_minimum_required(VERSION 3.22)

# The public header holds the version.
file(STRINGS library/include/weftlt/weftlt_types.h version_lines REGEX "^#define WEFTLT_VER_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)
project(weftlt VERSION ${version} LANGUAGES C CXX
        DESCRIPTION "Matrix multiplication for inference, on weights that are swizzled once")

if((CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12) OR
   (CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 18))
  message(FATAL_ERROR
    "${CMAKE_CXX_COMPILER} is version ${CMAKE_CXX_COMPILER_VERSION}, and weftLt needs GCC 12 or "
    "Clang 18. Name a newer compiler in CC and CXX, such as CC=gcc-12 CXX=g++-12, and configure "
    "an empty build folder.")
endif()

# AUTO builds a part if what it needs is installed, and says so if it is not. ON insists.
if(PROJECT_IS_TOP_LEVEL)
  set(default AUTO)
else()
  set(default OFF)
endif()
set(WEFTLT_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
set(WEFTLT_BUILD_CLIENTS ${default} CACHE STRING "Build weftlt-bench and weftlt-pack: AUTO, ON or OFF")
set(WEFTLT_BUILD_SAMPLES ${default} CACHE STRING "Build the samples: AUTO, ON or OFF")
set(WEFTLT_LLAMA_SOURCE "" CACHE PATH "A source tree of llama.cpp, to build its plug-in for")
option(WEFTLT_BUILD_PYTHON "Build the Python module, which needs nanobind; pip turns this on" OFF)
option(WEFTLT_BUILD_TESTS "Build the tests, and the clients and samples that they run" OFF)
option(WEFTLT_DEVICE_TESTS_ONLY "Leave out the tests that need emulators" OFF)
option(WEFTLT_SCALAR_ONLY "Build only the portable CPU kernels, which is quick but runs slowly" OFF)
option(WEFTLT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries are installed")
include(GNUInstallDirs)

set(warnings -Wall -Wextra -Wshadow -Wno-psabi $<$<BOOL:${WEFTLT_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It takes any reference that a temporary hands out for a reference into that temporary.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
endif()

if(WEFTLT_BUILD_TESTS)
  enable_testing()
  set(WEFTLT_BUILD_CLIENTS ON)
  set(WEFTLT_BUILD_SAMPLES ON)
endif()

include(library/cmake/find_cuda.cmake)
add_subdirectory(library)
add_subdirectory(clients/file)
if(TARGET weftlt_file)
  add_subdirectory(clients/model EXCLUDE_FROM_ALL)
  add_subdirectory(clients/pack)
endif()
if(WEFTLT_LLAMA_SOURCE)
  add_subdirectory(clients/llama)
endif()
if(WEFTLT_BUILD_CLIENTS OR WEFTLT_BUILD_SAMPLES)
  add_subdirectory(clients)
endif()
if(WEFTLT_BUILD_SAMPLES)
  add_subdirectory(samples)
endif()
if(WEFTLT_BUILD_PYTHON)
  add_subdirectory(clients/python)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/build/" "/[.]git/")
  include(CPack)
endif()
