find_package(Threads REQUIRED)

# What every part of the library is compiled with.
add_library(weftlt_options INTERFACE)
target_include_directories(weftlt_options INTERFACE include src)
# Fused multiply-adds are written out, so that no result depends on what the optimiser contracts.
target_compile_options(weftlt_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)  # as in many a parent project
  target_compile_options(weftlt_options INTERFACE -O2)
endif()
# Skylake and Cascade Lake do not cache a decoded jump that touches a 32-byte boundary, which costs
# a kernel up to a fifth. Clang spells the option otherwise.
include(CheckCXXCompilerFlag)
set(aligned_jumps -mbranches-within-32B-boundaries)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(aligned_jumps -Wa,${aligned_jumps})
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  check_cxx_compiler_flag(${aligned_jumps} WEFTLT_CAN_ALIGN_JUMPS)
endif()
if(WEFTLT_CAN_ALIGN_JUMPS)
  target_compile_options(weftlt_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:${aligned_jumps}>)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# Links targets that are not installed, and so must stay out of a static library's exported needs.
function(weftlt_add_parts library)
  list(TRANSFORM ARGN REPLACE ".+" "$<BUILD_INTERFACE:\\0>" OUTPUT_VARIABLE parts)
  target_link_libraries(${library} PRIVATE ${parts})
  set_property(TARGET ${library} APPEND PROPERTY WEFTLT_PARTS ${ARGN})
endfunction()

include(cmake/cpu_kernels.cmake)
if(WEFTLT_HAVE_CUDA)
  include(cmake/cuda.cmake)
endif()

add_library(weftlt_common OBJECT
  src/api/algo.cpp
  src/api/attributes.cpp
  src/api/batches.cpp
  src/api/bench_command.cpp
  src/api/composed_epilogue.cpp
  src/api/descriptors.cpp
  src/api/elementwise.cpp
  src/api/expression.cpp
  src/api/handle.cpp
  src/api/logger.cpp
  src/api/matmul.cpp
  src/api/matmul_types.cpp
  src/api/names.cpp
  src/api/operand.cpp
  src/api/permute.cpp
  src/api/plan.cpp
  src/api/problem_check.cpp
  src/api/repack.cpp
  src/api/scales.cpp
  src/api/status.cpp
  src/api/tensor.cpp
  src/api/transform.cpp
  src/compat/codes.cpp
  src/compat/cublas/algos.cpp
  src/compat/cublas/call.cpp
  src/compat/cublas/descriptors.cpp
  src/compat/cublas/functions.cpp
  src/compat/groups.cpp
  src/compat/hipblas/call.cpp
  src/compat/hipblas/functions.cpp
  src/compat/matmul.cpp
  src/core/cores.cpp
  src/core/elementwise.cpp
  src/core/environment.cpp
  src/core/expression.cpp
  src/core/log.cpp
  src/core/team.cpp
  src/core/thread_pool.cpp
  src/core/topology.cpp
  src/cpu/schedule/partition.cpp
  src/cpu/tensor/box_copy.cpp
  src/cpu/tensor/copy.cpp
  src/cpu/tensor/copy_window.cpp
  src/cpu/schedule/direct.cpp
  src/cpu/schedule/driver.cpp
  src/cpu/schedule/estimator.cpp
  src/cpu/tensor/elementwise.cpp
  src/cpu/schedule/matmul.cpp
  src/cpu/schedule/pack_tokens.cpp
  src/cpu/threads/parallel.cpp
  src/cpu/schedule/probation.cpp
  src/cpu/schedule/schedule.cpp
  src/cpu/schedule/whole_time.cpp
  src/cpu/tensor/lossless.cpp
  src/cpu/tensor/recode.cpp
  src/cpu/threads/scratch.cpp
  src/plan/select.cpp
  src/plan/transform.cpp
  src/plan/tuning.cpp)
target_link_libraries(weftlt_common PRIVATE weftlt_options)
# For CMAKE_UNITY_BUILD: their private names clash with their neighbours'.
set_source_files_properties(src/api/bench_command.cpp src/cpu/tensor/copy.cpp src/cpu/tensor/recode.cpp
  src/compat/cublas/algos.cpp src/compat/cublas/call.cpp src/compat/cublas/descriptors.cpp
  src/compat/cublas/functions.cpp src/compat/hipblas/call.cpp src/compat/hipblas/functions.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# GCC clears and copies large structs with string instructions, which are slow to start. Its
# tuning for Zen does not.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(weftlt_common PRIVATE -mtune=znver3)
endif()

# A library with the public API: shared, unless BUILD_SHARED_LIBS is set and off. An EMULATED one has
# every kernel, on portable code and on an emulated GPU.
function(weftlt_add_library name)
  cmake_parse_arguments(arg EMULATED "" "" ${ARGN})
  set(kind SHARED)
  if(DEFINED BUILD_SHARED_LIBS AND NOT BUILD_SHARED_LIBS AND NOT arg_EMULATED)
    set(kind STATIC)
  endif()
  add_library(${name} ${kind}
    src/cpu/machine/detect.cpp
    src/cpu/dispatch/dispatch.cpp
    src/plan/devices.cpp
    src/plan/kernel_table.cpp)
  weftlt_add_parts(${name} weftlt_options weftlt_common)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_definitions(${name} PRIVATE $<$<BOOL:${arg_EMULATED}>:WEFTLT_EMULATED>)
  # nodelete: the pool's threads outlive a dlclose.
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map LINKER:-z,nodelete)
  weftlt_add_cpu_kernels(${name} ${arg_EMULATED})
  if(WEFTLT_HAVE_CUDA)
    weftlt_add_cuda(${name} ${arg_EMULATED})
  endif()
endfunction()

weftlt_add_library(weftlt)
add_library(weftlt::weftlt ALIAS weftlt)
set_target_properties(weftlt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
if(WEFTLT_BUILD_TESTS AND NOT WEFTLT_DEVICE_TESTS_ONLY)
  weftlt_add_library(weftlt_emulated EMULATED)
endif()

# cublasLt.h and hipblaslt/hipblaslt.h, whose functions are in the library.
add_library(weftlt_compat INTERFACE)
add_library(weftlt::compat ALIAS weftlt_compat)
set_target_properties(weftlt_compat PROPERTIES EXPORT_NAME compat)
target_link_libraries(weftlt_compat INTERFACE weftlt)
target_include_directories(weftlt_compat INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include/weftlt/compat>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/weftlt/compat>)

include(cmake/install.cmake)
