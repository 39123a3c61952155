# Boost is linked statically, and the others are headers, so that a client runs wherever it is copied.
# Some systems, such as Fedora, have only a shared Boost.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG QUIET COMPONENTS program_options)
if(NOT TARGET Boost::program_options)
  unset(Boost_USE_STATIC_LIBS)
  find_package(Boost 1.74 CONFIG QUIET COMPONENTS program_options)
endif()
find_package(fmt 8 CONFIG QUIET)
find_package(nlohmann_json 3.9 CONFIG QUIET)
find_package(Threads REQUIRED)

set(needs "")
if(NOT TARGET Boost::program_options)
  list(APPEND needs "Boost.ProgramOptions 1.74 (libboost-program-options-dev, or boost-devel)")
endif()
if(NOT fmt_FOUND)
  list(APPEND needs "fmt 8 (libfmt-dev, or fmt-devel)")
endif()
if(NOT nlohmann_json_FOUND)
  list(APPEND needs "nlohmann-json 3.9 (nlohmann-json3-dev, or json-devel)")
endif()
if(needs)
  list(JOIN needs " and " needs)
  if(WEFTLT_BUILD_CLIENTS AND NOT WEFTLT_BUILD_CLIENTS STREQUAL AUTO)
    message(FATAL_ERROR "The clients need ${needs}.")
  endif()
  message(STATUS "Skipping weftlt-bench and the checkpoint samples, which need ${needs}.")
  return()
endif()

# A client's time to build goes mostly to fmt, JSON and Boost, which a batch of files compiles once.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# These two take the library's header alone, so that a program can link either build of it.
add_library(weftlt_reference STATIC
  reference/blocks.cpp reference/matmul.cpp reference/number.cpp reference/scales.cpp
  reference/shape.cpp reference/tensor.cpp)
target_include_directories(weftlt_reference PUBLIC . ../library/include)
target_compile_options(weftlt_reference PRIVATE -O2)  # in any build, since tests mostly wait for it
set_target_properties(weftlt_reference PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(weftlt_client STATIC
  common/buffer.cpp
  common/device.cpp
  common/fill.cpp
  common/gemm.cpp
  common/gemm_spec.cpp
  common/trials.cpp
  common/matrix.cpp
  common/tensor.cpp)
target_link_libraries(weftlt_client
  PUBLIC weftlt_reference Boost::program_options fmt::fmt-header-only nlohmann_json::nlohmann_json
         Threads::Threads)

# Only what calls a device shares a batch, so that the rest links without the CUDA runtime.
set_target_properties(weftlt_client PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(common/device.cpp common/fill.cpp common/gemm.cpp common/gemm_spec.cpp
  common/trials.cpp
  common/matrix.cpp common/tensor.cpp PROPERTIES UNITY_GROUP device)

# What a program links to run on real hardware.
add_library(weftlt_native INTERFACE)
target_link_libraries(weftlt_native INTERFACE weftlt_client weftlt::weftlt)
if(WEFTLT_HAVE_CUDA)
  target_compile_definitions(weftlt_client PUBLIC WEFTLT_HAVE_CUDA)
  target_link_libraries(weftlt_client PUBLIC CUDA::toolkit)
  target_link_libraries(weftlt_native INTERFACE CUDA::cudart_static)
endif()

if(WEFTLT_BUILD_CLIENTS)
  add_subdirectory(bench)
endif()
if(WEFTLT_BUILD_TESTS)
  add_subdirectory(tests)
endif()
