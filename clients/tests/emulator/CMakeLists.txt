set(Boost_USE_STATIC_LIBS OFF)  # for a shared library
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# Stands in for the CUDA runtime and the GPU.
add_library(weftlt_emulator SHARED
  block.cpp runtime.cpp sm80.cpp sm90.cpp tensor_map.cpp ../../common/buffer.cpp
  $<TARGET_OBJECTS:weftlt_reference>)
target_include_directories(weftlt_emulator PUBLIC .. ../..)
target_link_libraries(weftlt_emulator PUBLIC CUDA::toolkit PRIVATE weftlt_options Boost::context)

add_library(weftlt_cublaslt_stand_in MODULE cublaslt_stand_in.cpp)
target_link_libraries(weftlt_cublaslt_stand_in PRIVATE weftlt_emulator weftlt_options CUDA::cublasLt)

set(emulated_gpu WEFTLT_TEST_BACKEND=cuda WEFTLT_TEST_EMULATED=1 "RC_PARAMS=seed=1 max_success=60"
  WEFTLT_CUBLASLT_LIBRARY=$<TARGET_FILE:weftlt_cublaslt_stand_in>)
foreach(shard RANGE 1)
  add_test(NAME gpu.emulated.sm90.${shard} COMMAND weftlt-tests-emulated --gtest_filter=-Cpu*)
  set_tests_properties(gpu.emulated.sm90.${shard} PROPERTIES COST 200
    ENVIRONMENT "${emulated_gpu};GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()
add_test(NAME gpu.emulated.sm86 COMMAND weftlt-tests-emulated --gtest_filter=Gpu*:Property.*)
set_tests_properties(gpu.emulated.sm86 PROPERTIES
  ENVIRONMENT "${emulated_gpu};WEFTLT_TEST_DEVICE=1;WEFTLT_EMULATOR_SEED=2")
add_test(NAME gpu.emulated.sm121 COMMAND weftlt-tests-emulated --gtest_filter=Gpu.*:GpuCublasLt.*:*/fp8)
set_tests_properties(gpu.emulated.sm121 PROPERTIES ENVIRONMENT "${emulated_gpu};WEFTLT_TEST_DEVICE=3")

get_target_property(parts weftlt_emulated WEFTLT_PARTS)
foreach(part IN LISTS parts ITEMS weftlt_emulated)
  if(part MATCHES "^weftlt_(common|scalar|cuda_host|.*emulated)$")
    list(APPEND objects $<TARGET_OBJECTS:${part}>)
  endif()
endforeach()
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include)
add_test(NAME slow.planted_bugs COMMAND_EXPAND_LISTS
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/plant_bugs.sh
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER} ${cuda_include} ${objects})
set_tests_properties(slow.planted_bugs PROPERTIES ENVIRONMENT "${emulated_gpu}")

set(WEFTLT_CUTLASS_ROOT "" CACHE PATH "CUTLASS, whose CuTe headers check the emulator's models")
if(WEFTLT_CUTLASS_ROOT)
  add_executable(weftlt-cute-tests cute_test.cpp)
  target_include_directories(weftlt-cute-tests PRIVATE ..)
  target_include_directories(weftlt-cute-tests SYSTEM PRIVATE ${WEFTLT_CUTLASS_ROOT}/include ${cuda_include}/cccl)
  target_link_libraries(weftlt-cute-tests PRIVATE weftlt_options CUDA::toolkit GTest::gtest_main)
  target_compile_options(weftlt-cute-tests PRIVATE -O0)
  add_test(NAME gpu.cute COMMAND weftlt-cute-tests)
else()
  add_test(NAME gpu.cute COMMAND sh -c "echo WEFTLT_CUTLASS_ROOT is not set; exit 77")
  set_tests_properties(gpu.cute PROPERTIES SKIP_RETURN_CODE 77)
endif()
