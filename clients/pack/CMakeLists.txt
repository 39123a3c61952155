add_library(weftlt_pack STATIC
  checkpoint.cpp
  config.cpp
  destination.cpp
  json_file.cpp
  list.cpp
  module_reader.cpp
  output.cpp
  pack.cpp
  plan.cpp
  quantisation.cpp
  recognise.cpp
  shard.cpp
  slab.cpp
  staging.cpp
  unpack.cpp
  value_range.cpp)
target_link_libraries(weftlt_pack PUBLIC weftlt::file weftlt_model fmt::fmt-header-only Threads::Threads)
# All but two files only read names and JSON, and are slow to optimise.
target_compile_options(weftlt_pack PUBLIC $<$<CONFIG:Release>:-O1>)
set_source_files_properties(slab.cpp value_range.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_target_properties(weftlt_pack PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

add_executable(weftlt-pack main.cpp)
target_link_libraries(weftlt-pack PRIVATE weftlt_pack Boost::program_options)
set_target_properties(weftlt-pack PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS weftlt-pack)
