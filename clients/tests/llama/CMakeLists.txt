# Like llama.cpp's programs, the tests link ggml and load the plug-in by its path.
add_library(weftlt_ggml INTERFACE)
foreach(part IN ITEMS ggml ggml-base ggml-cpu)
  target_link_libraries(weftlt_ggml INTERFACE ${WEFTLT_LLAMA_BUILD}/bin/lib${part}.so)
endforeach()
target_link_libraries(weftlt_ggml INTERFACE weftlt_ggml_headers)

weftlt_add_llama_plugin(ggml-weftlt-for-another-commit 0123456789abcdef)

add_executable(weftlt-llama-tests graph.cpp llama_test.cpp)
target_link_libraries(weftlt-llama-tests PRIVATE weftlt_ggml GTest::gmock GTest::gtest_main)
target_compile_definitions(weftlt-llama-tests PRIVATE
  WEFTLT_PLUGIN="$<TARGET_FILE:ggml-weftlt>"
  WEFTLT_OTHER_PLUGIN="$<TARGET_FILE:ggml-weftlt-for-another-commit>")
target_compile_options(weftlt-llama-tests PRIVATE -O1)
add_dependencies(weftlt-llama-tests ggml-weftlt ggml-weftlt-for-another-commit)
add_test(NAME llama COMMAND weftlt-llama-tests)

add_library(ggml-weftlt-as-device MODULE as_device.cpp)
target_link_libraries(ggml-weftlt-as-device PRIVATE weftlt_ggml)
target_compile_definitions(ggml-weftlt-as-device PRIVATE WEFTLT_PLUGIN="$<TARGET_FILE:ggml-weftlt>")
add_dependencies(ggml-weftlt-as-device ggml-weftlt)
