find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

add_library(weftlt_test_support STATIC main.cpp support.cpp)
target_link_libraries(weftlt_test_support PUBLIC weftlt_client GTest::gmock)

# The tests of the library go through its public API, so the same objects test either build of it.
add_library(weftlt_library_tests OBJECT
  allocation_count.cpp
  api_test.cpp
  blocks_test.cpp
  composed_epilogue_test.cpp
  cpu_test.cpp
  elementwise_test.cpp
  epilogue_test.cpp
  fault_test.cpp
  grouped_test.cpp
  hard_cases_test.cpp
  lossless_test.cpp
  matmul_test.cpp
  permute_test.cpp
  plan_test.cpp
  property_test.cpp
  quantised_matmul_test.cpp
  quantize_test.cpp
  reference_test.cpp
  refusal_test.cpp
  repack_test.cpp)
target_link_libraries(weftlt_library_tests PUBLIC weftlt_test_support rapidcheck)
# Their helpers' names clash, so they share a precompiled header and not a batch.
set_target_properties(weftlt_library_tests PROPERTIES UNITY_BUILD OFF)
target_precompile_headers(weftlt_library_tests PRIVATE support.h)

if(WEFTLT_HAVE_CUDA)
  target_sources(weftlt_library_tests PRIVATE cublaslt_test.cpp gpu_kernel_test.cpp gpu_test.cpp)
endif()

add_executable(weftlt-tests)
target_link_libraries(weftlt-tests PRIVATE weftlt_library_tests weftlt_native)
add_executable(weftlt-client-tests
  hipblaslt_bench_test.cpp programs_test.cpp safetensors_test.cpp tuning_test.cpp)
target_link_libraries(weftlt-client-tests PRIVATE weftlt_test_support weftlt::file weftlt_native)
add_dependencies(weftlt-client-tests weftlt-bench checkpoint_ffn)

# The tests' own code is slow to optimise, and gains nothing from it.
foreach(target IN ITEMS weftlt_test_support weftlt_library_tests weftlt-client-tests)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

set(seeded "RC_PARAMS=seed=1 max_success=150")
add_test(NAME cpu COMMAND weftlt-tests --gtest_filter=-Gpu*:CpuLongRun.*)
add_test(NAME cpu.long COMMAND weftlt-tests --gtest_filter=CpuLongRun.*)
set_tests_properties(cpu PROPERTIES ENVIRONMENT "${seeded}")
add_test(NAME gpu.device COMMAND weftlt-tests --gtest_filter=-Cpu*)
set_tests_properties(gpu.device PROPERTIES
  ENVIRONMENT "${seeded};WEFTLT_TEST_BACKEND=cuda" SKIP_RETURN_CODE 77)
add_test(NAME clients COMMAND weftlt-client-tests)

add_subdirectory(compat)

add_test(NAME cpu.logged COMMAND weftlt-tests
  --gtest_filter=-Gpu*:Cpu*:Property.*:Quantised.*:*/f16:*/f32:*/f64:Blocks.*)
set_tests_properties(cpu.logged PROPERTIES ENVIRONMENT "WEFTLT_LOG_MASK=63;WEFTLT_LOG_FILE=/dev/null")

set(WEFTLT_LLAMA_BUILD "" CACHE PATH "A shared build of WEFTLT_LLAMA_SOURCE, to test the plug-in in")
if(WEFTLT_LLAMA_BUILD)
  add_subdirectory(llama)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  add_subdirectory(fuzz)
endif()
if(WEFTLT_DEVICE_TESTS_ONLY)
  return()
endif()

add_executable(weftlt-tests-emulated)
target_link_libraries(weftlt-tests-emulated PRIVATE weftlt_library_tests weftlt_emulated)
add_test(NAME cpu.emulated COMMAND weftlt-tests-emulated --gtest_filter=-Gpu*:CpuLongRun.*)
set_tests_properties(cpu.emulated PROPERTIES ENVIRONMENT "${seeded};WEFTLT_TEST_EMULATED=1")

# These tests look inside the library, so they link the CPU's parts themselves: the emulated ones, of
# which any machine runs all.
get_target_property(cpu_parts weftlt_emulated WEFTLT_PARTS)
list(FILTER cpu_parts EXCLUDE REGEX "cuda|emulator")
get_target_property(own_sources weftlt SOURCES)
list(TRANSFORM own_sources PREPEND ${PROJECT_SOURCE_DIR}/library/)
add_executable(weftlt-schedule-tests amx_test.cpp machine_test.cpp schedule_test.cpp ${own_sources})
set_source_files_properties(amx_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(weftlt-schedule-tests PRIVATE ..)
target_compile_definitions(weftlt-schedule-tests PRIVATE WEFTLT_EMULATED)
target_link_libraries(weftlt-schedule-tests PRIVATE ${cpu_parts} GTest::gtest_main ${CMAKE_DL_LIBS})
add_test(NAME cpu.schedule COMMAND weftlt-schedule-tests)

if(WEFTLT_HAVE_CUDA)
  add_subdirectory(emulator)
  target_link_libraries(weftlt-tests-emulated PRIVATE weftlt_emulator)
  set(gpu_code ${CMAKE_CURRENT_BINARY_DIR}/gpu_code)
  set_target_properties(weftlt_cuda_kernels PROPERTIES
    CUDA_COMPILER_LAUNCHER "${CMAKE_CURRENT_SOURCE_DIR}/machine_code/keep_ptx.sh;${gpu_code}")
  foreach(architecture IN ITEMS 80 90)
    if(WEFTLT_BUILD_PYTHON)
      add_test(NAME slow.gpu.code.sm_${architecture}
        COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/machine_code/check.py
          ${gpu_code} ${CUDAToolkit_BIN_DIR}/ptxas ${architecture})
    endif()
  endforeach()
  add_test(NAME slow.gpu.architectures
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/machine_code/check_architectures.sh ${PROJECT_SOURCE_DIR})
endif()

# A sanitizer adds symbols and a runtime of its own, which these checks would trip over.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()
add_test(NAME install COMMAND_EXPAND_LISTS COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_install.sh
  ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
add_test(NAME slow.races COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/races/check.sh
  ${PROJECT_BINARY_DIR}/races ${CMAKE_CXX_COMPILER})
add_test(NAME slow.fetch COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_fetch.sh ${PROJECT_SOURCE_DIR})

if(TARGET weftlt_avx2)
  add_test(NAME symbols COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.sh $<TARGET_FILE:weftlt>
      $<TARGET_OBJECTS:weftlt_avx2> $<TARGET_OBJECTS:weftlt_avx512>
      $<TARGET_OBJECTS:weftlt_avx512vnni> $<TARGET_OBJECTS:weftlt_avx512bf16>
      $<TARGET_OBJECTS:weftlt_amx> $<TARGET_OBJECTS:weftlt_avxvnni>)

  add_test(NAME slow.arm COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/arm/check.sh ${PROJECT_BINARY_DIR}/arm
    ${WEFTLT_WERROR})

  # On a CPU with no AVX, and on one with AVX2 alone, no wider instruction may be reached.
  find_program(WEFTLT_QEMU qemu-x86_64 REQUIRED)
  foreach(cpu IN ITEMS Nehalem Haswell)
    add_test(NAME cpu.${cpu} COMMAND ${WEFTLT_QEMU} -cpu ${cpu} $<TARGET_FILE:weftlt-tests>
      --gtest_filter=CpuDispatch.*:MatmulTypes.*:Epilogue.Gates*/f16:Convert.Works*/bf16)
  endforeach()
endif()
