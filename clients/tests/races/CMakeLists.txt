# stress.cpp and the library, on its portable kernels, under ThreadSanitizer.
cmake_minimum_required(VERSION 3.22)
project(weftlt_races C CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_CXX_FLAGS "-fsanitize=thread -g1")

set(CMAKE_BUILD_TYPE None)
set(WEFTLT_CUDA OFF CACHE STRING "")
set(WEFTLT_SCALAR_ONLY ON)
add_subdirectory(../../.. weftlt EXCLUDE_FROM_ALL)

add_executable(stress stress.cpp)
target_link_libraries(stress PRIVATE weftlt::weftlt)
