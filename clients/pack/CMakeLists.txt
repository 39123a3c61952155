# The wheel has it too, so it needs nothing but nlohmann-json.
find_package(Threads REQUIRED)
add_library(weftlt_pack STATIC EXCLUDE_FROM_ALL
  block_rows.cpp
  checkpoint.cpp
  config.cpp
  destination.cpp
  flags.cpp
  gguf.cpp
  json_file.cpp
  list.cpp
  module_reader.cpp
  output.cpp
  pack.cpp
  plan.cpp
  program.cpp
  quantisation.cpp
  recognise.cpp
  save.cpp
  shard.cpp
  slab.cpp
  staging.cpp
  unpack.cpp
  value_range.cpp)
target_link_libraries(weftlt_pack PUBLIC weftlt::file weftlt_model Threads::Threads)
# All but three files only read names and JSON, and are slow to optimise.
target_compile_options(weftlt_pack PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(block_rows.cpp slab.cpp value_range.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_target_properties(weftlt_pack PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden UNITY_BUILD_BATCH_SIZE 0)
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(weftlt_pack PROPERTIES UNITY_BUILD ON)
endif()

if(WEFTLT_BUILD_CLIENTS)
  add_executable(weftlt-pack main.cpp)
  target_link_libraries(weftlt-pack PRIVATE weftlt_pack)
  set_target_properties(weftlt-pack PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
  install(TARGETS weftlt-pack)
endif()
