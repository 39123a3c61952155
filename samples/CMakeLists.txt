# Each sample checks its own result, and so is a test too.
foreach(source IN ITEMS bias_relu.cpp cpp_layer.cpp custom_epilogue.cpp elementwise_swiglu.cpp
                        fused_swiglu.cpp gguf_blocks.cpp grouped_experts.cpp quantised_weight.cpp
                        pad_and_swizzle.cpp permute.cpp plain_c.c)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weftlt::weftlt)
  if(WEFTLT_HAVE_CUDA)
    target_compile_definitions(${name} PRIVATE WEFTLT_HAVE_CUDA)
    target_link_libraries(${name} PRIVATE CUDA::cudart_static)
  endif()
  add_test(NAME sample.${name} COMMAND ${name})
endforeach()

if(TARGET weftlt_file)
  add_executable(mapped_file mapped_file.cpp)
  target_link_libraries(mapped_file PRIVATE weftlt::file)
endif()
if(TARGET weftlt_client)
  add_executable(checkpoint_ffn checkpoint_ffn.cpp)
  target_link_libraries(checkpoint_ffn PRIVATE weftlt::file weftlt_native)
endif()
