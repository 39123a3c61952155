# The library's tests for AArch64, with nothing installed for it but a compiler: GoogleTest comes from
# its sources, and the other dependencies are headers.
cmake_minimum_required(VERSION 3.22)
project(weftlt_arm_tests C CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

set(WEFTLT_CUDA OFF CACHE STRING "")
set(BUILD_SHARED_LIBS OFF)
add_subdirectory(../../.. weftlt)
# Only the NEON kernels are built as they ship. The rest is slow to optimise, and takes little time.
target_compile_definitions(weftlt_scalar PRIVATE WEFTLT_KEEP_LOOPS)

set(clients ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(google /usr/src/googletest)
add_compile_definitions(FMT_HEADER_ONLY)
add_compile_options(-idirafter /usr/include)
include_directories(${clients} ${google}/googletest ${google}/googlemock)
link_libraries(weftlt::weftlt)

file(GLOB oracle ${clients}/reference/*.cpp)
list(APPEND oracle buffer device fill gemm gemm_spec matrix tensor)
list(TRANSFORM oracle REPLACE "^[a-z_]+$" "${clients}/common/\\0.cpp")
add_library(oracle OBJECT ${oracle})
target_compile_options(oracle PRIVATE -O1)

add_library(google OBJECT ${google}/googletest/src/gtest-all.cc ${google}/googlemock/src/gmock-all.cc)

set(tests main support allocation_count blocks_test cpu_test elementwise_test epilogue_test hard_cases_test
  matmul_test quantised_matmul_test)
list(TRANSFORM tests REPLACE ".+" "${clients}/tests/\\0.cpp")
add_executable(tests ${tests})
set_target_properties(tests PROPERTIES UNITY_BUILD OFF)
target_precompile_headers(tests PRIVATE ${clients}/tests/support.h)
target_link_libraries(tests PRIVATE oracle google)
