add_library(weftlt_pack STATIC
  checkpoint.cpp
  commands.cpp
  output.cpp
  plan.cpp
  recipe.cpp
  recognise.cpp
  shard.cpp
  slab.cpp
  source.cpp)
find_package(Threads REQUIRED)
target_link_libraries(weftlt_pack PUBLIC weftlt_client weftlt::weftlt Threads::Threads)
# All but the slab only read names and JSON, and are slow to optimise.
target_compile_options(weftlt_pack PUBLIC $<$<CONFIG:Release>:-O1>)
set_source_files_properties(slab.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_executable(weftlt-pack main.cpp)
target_link_libraries(weftlt-pack PRIVATE weftlt_pack)
set_target_properties(weftlt-pack PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS weftlt-pack)
