# The CUDA back end. The runtime is linked statically and opens the driver when it is first asked
# for a GPU, so the library loads on a machine that has neither.

set(cuda_kernels
  copy decode decode_fp8 decode_widened elementwise finish general hopper pipelined recode)
list(TRANSFORM cuda_kernels REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/src/cuda/kernels/\\0.cu")

add_library(weftlt_cuda_host OBJECT
  src/cuda/cublaslt_call.cpp
  src/cuda/cublaslt_library.cpp
  src/cuda/cublaslt_route.cpp
  src/cuda/device.cpp
  src/cuda/estimates.cpp
  src/cuda/grid.cpp
  src/cuda/runtime.cpp
  src/cuda/tensor_maps.cpp)
target_link_libraries(weftlt_cuda_host PRIVATE weftlt_options CUDA::toolkit)
target_compile_definitions(weftlt_cuda_host PRIVATE
  WEFTLT_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")

add_library(weftlt_cuda_kernels OBJECT ${cuda_kernels})
target_link_libraries(weftlt_cuda_kernels PRIVATE weftlt_options)
# As on the CPU, no result may depend on which multiply-adds the compiler contracts.
target_compile_options(weftlt_cuda_kernels PRIVATE -fmad=false)
set_target_properties(weftlt_cuda_kernels PROPERTIES CUDA_ARCHITECTURES OFF CUDA_VISIBILITY_PRESET hidden)
target_compile_options(weftlt_cuda_kernels PRIVATE -Xfatbin=-compress-all)

# Builds kernels from the PTX of `oldest`, which also serves any later GPU that has no machine code.
# With STARTS_EARLY, GPUs from Hopper on get theirs from Hopper's PTX, which has a way to wait.
function(weftlt_build_for_gpus oldest)
  cmake_parse_arguments(arg STARTS_EARLY "" "" ${ARGN})
  set(codes)
  set(later_codes)
  foreach(gpu IN LISTS WEFTLT_GPU_MACHINE_CODES)
    if(arg_STARTS_EARLY AND gpu GREATER_EQUAL 90)
      list(APPEND later_codes sm_${gpu})
    elseif(gpu GREATER_EQUAL oldest)
      list(APPEND codes sm_${gpu})
    endif()
  endforeach()
  list(APPEND codes compute_${oldest})
  list(JOIN codes , codes)
  set(options "-gencode=arch=compute_${oldest},code=[${codes}]")
  if(later_codes)
    list(JOIN later_codes , later_codes)
    list(APPEND options "-gencode=arch=compute_90,code=[${later_codes}]")
  endif()
  list(TRANSFORM arg_UNPARSED_ARGUMENTS REPLACE ".+" "src/cuda/kernels/\\0.cu" OUTPUT_VARIABLE files)
  set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

weftlt_build_for_gpus(80 copy elementwise finish general recode)
weftlt_build_for_gpus(80 STARTS_EARLY decode decode_widened pipelined)
weftlt_build_for_gpus(89 STARTS_EARLY decode_fp8)

# wgmma is sm_90a's alone, so its kernel stays PTX unless Hopper is asked for.
set(hopper_code compute_90a)
if(90 IN_LIST WEFTLT_GPU_MACHINE_CODES)
  set(hopper_code sm_90a)
endif()
set_source_files_properties(src/cuda/kernels/hopper.cu PROPERTIES COMPILE_OPTIONS
  "-gencode=arch=compute_90a,code=${hopper_code}")

function(weftlt_add_cuda library emulated)
  target_compile_definitions(${library} PRIVATE WEFTLT_HAVE_CUDA)
  weftlt_add_parts(${library} weftlt_cuda_host)
  target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS})
  if(NOT emulated)
    weftlt_add_parts(${library} weftlt_cuda_kernels)
    target_link_libraries(${library} PRIVATE CUDA::cudart_static)
    return()
  endif()

  # The same files as host C++. A misaligned access, which a GPU faults on, traps.
  add_library(weftlt_cuda_kernels_emulated OBJECT)
  foreach(kernel IN LISTS cuda_kernels)
    cmake_path(GET kernel FILENAME name)
    file(CONFIGURE OUTPUT emulated/${name}.cpp
         CONTENT "#include \"${kernel}\"  // NOLINT(bugprone-suspicious-include)\n")
    target_sources(weftlt_cuda_kernels_emulated PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/emulated/${name}.cpp)
  endforeach()
  target_compile_definitions(weftlt_cuda_kernels_emulated PRIVATE WEFTLT_EMULATED)
  target_compile_options(weftlt_cuda_kernels_emulated PRIVATE
    -O2 -fno-strict-aliasing -fsanitize=alignment -fsanitize-undefined-trap-on-error)
  target_link_libraries(weftlt_cuda_kernels_emulated PRIVATE weftlt_options weftlt_emulator)
  weftlt_add_parts(${library} weftlt_cuda_kernels_emulated weftlt_emulator)
endfunction()
