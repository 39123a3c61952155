# Sets WEFTLT_HAVE_CUDA from WEFTLT_CUDA and from what is installed, and WEFTLT_GPU_MACHINE_CODES
# from CMAKE_CUDA_ARCHITECTURES.
set(WEFTLT_HAVE_CUDA OFF)
if(NOT WEFTLT_CUDA)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80)  # for CMake's own trial of the compiler
  set(nothing_asked ON)
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(nvcc nvcc PATHS /usr/local/cuda/bin NO_CACHE)
  if(nvcc)
    set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "CUDA compiler")
  endif()
endif()
if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  enable_language(CUDA)
  find_package(CUDAToolkit 12.5 QUIET)
endif()

if(CUDAToolkit_FOUND)
  set(WEFTLT_HAVE_CUDA ON)
  set(CMAKE_CUDA_STANDARD 20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # which does not know nvcc's flag for it
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()

  set(asked ${CMAKE_CUDA_ARCHITECTURES})
  if(asked STREQUAL native)
    set(asked ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
  endif()
  list(FILTER asked INCLUDE REGEX "^([89]|[1-9][0-9])[0-9]")  # the kernels need sm_80
  if(nothing_asked OR NOT asked)  # or "all", or nvcc's own default in a parent project
    set(asked 80 86 89 90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND asked 100 120)
    endif()
  endif()
  list(FILTER asked EXCLUDE REGEX "-virtual$")
  list(TRANSFORM asked REPLACE "[^0-9]" "" OUTPUT_VARIABLE WEFTLT_GPU_MACHINE_CODES)
  list(REMOVE_DUPLICATES WEFTLT_GPU_MACHINE_CODES)
elseif(WEFTLT_CUDA STREQUAL AUTO)
  message(STATUS "Skipping the CUDA back end, which needs the CUDA Toolkit 12.5 or later.")
else()
  message(FATAL_ERROR "WEFTLT_CUDA is on, but there is no CUDA Toolkit 12.5 or later.")
endif()
