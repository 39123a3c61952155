# Programs written for the peers. They have no toolkit's header, so that they can use its newest names.
add_executable(weftlt-compat-tests cublaslt_test.cpp hipblaslt_test.cpp)
target_link_libraries(weftlt-compat-tests PRIVATE weftlt::compat weftlt_reference GTest::gmock_main)
target_compile_definitions(weftlt-compat-tests PRIVATE WEFTLT_COMPAT_STANDALONE)
target_compile_options(weftlt-compat-tests PRIVATE -O0)
add_test(NAME cpu.compat COMMAND weftlt-compat-tests)
set_tests_properties(cpu.compat PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=)

if(WEFTLT_HAVE_CUDA)
  add_test(NAME compat.header COMMAND_EXPAND_LISTS COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_header.sh
    ${PROJECT_SOURCE_DIR}/library/include $<TARGET_FILE:weftlt> ${CUDAToolkit_INCLUDE_DIRS})
endif()
