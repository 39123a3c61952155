# A project outside the checkout. check_install.sh and check_fetch.sh copy it, with the samples, and build it.
cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)

if(WEFTLT_URL)
  include(FetchContent)
  FetchContent_Declare(weftlt GIT_REPOSITORY ${WEFTLT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(weftlt)
else()
  find_package(weftlt 0.1 REQUIRED)
endif()

enable_testing()
foreach(source IN ITEMS plain_c.c cpp_layer.cpp cublaslt_program.cpp hipblaslt_program.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE $<IF:$<BOOL:$<FILTER:${name},INCLUDE,_program>>,weftlt::compat,weftlt::weftlt>)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_compile_features(cpp_layer PRIVATE cxx_std_20)

add_executable(mapped_file mapped_file.cpp)
target_link_libraries(mapped_file PRIVATE weftlt::file)
add_test(NAME mapped_file COMMAND mapped_file ${CMAKE_CURRENT_SOURCE_DIR}/packed-1.safetensors)
