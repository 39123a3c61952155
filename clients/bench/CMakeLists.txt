add_library(weftlt_bench STATIC
  adaptive.cpp
  cell.cpp
  contest.cpp
  flags.cpp
  hipblaslt_flags.cpp
  job.cpp
  locked_file.cpp
  mode_matmul.cpp
  mode_models.cpp
  mode_pack.cpp
  mode_self_test.cpp
  mode_suite.cpp
  mode_tensor.cpp
  mode_tune.cpp
  models.cpp
  options.cpp
  peer_blas.cpp
  peers.cpp
  read_spec.cpp
  remarks.cpp
  replay_log.cpp
  report.cpp
  roof.cpp
  shapes.cpp
  text_file.cpp
  timing.cpp
  tiny_call.cpp
  tuning_file.cpp
  yaml_cases.cpp
  yaml_file.cpp
  yaml_keys.cpp
  yaml_tree.cpp)
target_link_libraries(weftlt_bench PUBLIC weftlt_native ${CMAKE_DL_LIBS})
set_target_properties(weftlt_bench PROPERTIES UNITY_BUILD_BATCH_SIZE 11)
# Nothing that it times is its own, but for the roofs and the tiny call.
target_compile_options(weftlt_bench PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)
set_source_files_properties(roof.cpp tiny_call.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_executable(weftlt-bench main.cpp)
target_link_libraries(weftlt-bench PRIVATE weftlt_bench)
set_target_properties(weftlt-bench PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS weftlt-bench)

# The static library comes first, so that the bench runs wherever it is copied.
find_path(libyaml_headers yaml.h NO_CACHE)
find_library(libyaml NAMES libyaml.a yaml NO_CACHE)
if(libyaml_headers AND libyaml)
  target_include_directories(weftlt_bench SYSTEM PRIVATE ${libyaml_headers})
  target_compile_definitions(weftlt_bench PRIVATE WEFTLT_HAVE_YAML)
  target_link_libraries(weftlt_bench PUBLIC ${libyaml})
elseif(WEFTLT_BUILD_TESTS)
  message(FATAL_ERROR "The tests need libyaml (libyaml-dev, or libyaml-devel).")
else()
  message(STATUS "Leaving --yaml out of weftlt-bench, since it needs libyaml (libyaml-dev, or libyaml-devel).")
endif()

if(WEFTLT_HAVE_CUDA)
  target_sources(weftlt_bench PRIVATE gate_kernel.cu gpu.cpp peer_cublaslt.cpp)
  set_source_files_properties(peer_cublaslt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_property(TARGET weftlt-bench APPEND PROPERTY INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
  list(TRANSFORM WEFTLT_GPU_MACHINE_CODES APPEND -real OUTPUT_VARIABLE codes)
  set_property(TARGET weftlt_bench PROPERTY CUDA_ARCHITECTURES ${codes} 80-virtual)
endif()

set(WEFTLT_ONEDNN_ROOT "" CACHE PATH "A oneDNN 3 built on OpenMP, for weftlt-bench --peer onednn")
if(WEFTLT_ONEDNN_ROOT)
  find_library(onednn dnnl PATHS ${WEFTLT_ONEDNN_ROOT}/lib NO_DEFAULT_PATH NO_CACHE REQUIRED)
  find_library(openmp NAMES libgomp.so.1 HINTS ${WEFTLT_ONEDNN_ROOT}/lib NO_CACHE REQUIRED)
  target_sources(weftlt_bench PRIVATE peer_onednn.cpp)
  set_source_files_properties(peer_onednn.cpp PROPERTIES
    COMPILE_OPTIONS -isystem${WEFTLT_ONEDNN_ROOT}/include)
  set_property(SOURCE peers.cpp APPEND PROPERTY COMPILE_DEFINITIONS WEFTLT_HAVE_ONEDNN)
  target_link_libraries(weftlt_bench PUBLIC ${onednn} ${openmp})
  set_property(TARGET weftlt-bench APPEND PROPERTY INSTALL_RPATH ${WEFTLT_ONEDNN_ROOT}/lib)
endif()

set(WEFTLT_GGML_ROOT "" CACHE PATH "A ggml with its CPU back end, for weftlt-bench --peer ggml")
if(WEFTLT_GGML_ROOT)
  foreach(part IN ITEMS ggml-base ggml-cpu)
    target_link_libraries(weftlt_bench PUBLIC ${WEFTLT_GGML_ROOT}/lib/lib${part}.so)
  endforeach()
  target_sources(weftlt_bench PRIVATE peer_ggml.cpp)
  set_source_files_properties(peer_ggml.cpp PROPERTIES
    COMPILE_OPTIONS -isystem${WEFTLT_GGML_ROOT}/include)
  set_property(SOURCE peers.cpp APPEND PROPERTY COMPILE_DEFINITIONS WEFTLT_HAVE_GGML)
  set_property(TARGET weftlt-bench APPEND PROPERTY INSTALL_RPATH ${WEFTLT_GGML_ROOT}/lib)
endif()

set(WEFTLT_OPENBLAS_LIBRARY "" CACHE FILEPATH "libopenblas, for weftlt-bench --peer openblas")
set(WEFTLT_MKL_LIBRARY "" CACHE FILEPATH "libmkl_rt, for weftlt-bench --peer mkl")
foreach(library IN ITEMS WEFTLT_OPENBLAS_LIBRARY WEFTLT_MKL_LIBRARY)
  if(${library})
    set_property(SOURCE peers.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${library}="${${library}}")
  endif()
endforeach()

# A peer may need the newer C++ runtime beside it, which the run path finds.
target_link_options(weftlt-bench PRIVATE LINKER:--allow-shlib-undefined)
