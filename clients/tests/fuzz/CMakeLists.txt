# libFuzzer on the readers of files. Only they are instrumented for coverage.
add_executable(weftlt-fuzz fuzz.cpp)
target_link_libraries(weftlt-fuzz PRIVATE weftlt_bench weftlt_pack)
target_link_options(weftlt-fuzz PRIVATE -fsanitize=fuzzer)
foreach(target IN ITEMS weftlt_client weftlt_bench weftlt_file weftlt_pack)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
set_source_files_properties(${PROJECT_SOURCE_DIR}/library/src/plan/tuning.cpp
  TARGET_DIRECTORY weftlt_common PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

foreach(reader IN ITEMS safetensors gguf index model packed blocks lossless tuning replay yaml)
  add_test(NAME fuzz.${reader}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:weftlt-fuzz> ${reader})
endforeach()
