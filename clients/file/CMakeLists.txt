# The one reader of packed files. The wheel has it too, so it needs nothing but nlohmann-json.
find_path(WEFTLT_JSON_INCLUDE_DIR nlohmann/json.hpp PATH_SUFFIXES nlohmann_json/include)  # PyPI's place
if(NOT WEFTLT_JSON_INCLUDE_DIR)
  set(severity STATUS)
  if(WEFTLT_BUILD_PYTHON)
    set(severity FATAL_ERROR)
  endif()
  message(${severity} "weftlt-pack and weftlt::file, the reader of packed files, cannot be built "
                      "without nlohmann-json 3.9 (nlohmann-json3-dev, or json-devel).")
  return()
endif()

add_library(weftlt_file STATIC
  description.cpp json_limits.cpp message.cpp packed_file.cpp safetensors.cpp source.cpp)
add_library(weftlt::file ALIAS weftlt_file)
set_target_properties(weftlt_file PROPERTIES
  OUTPUT_NAME weftlt-file EXPORT_NAME file POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
  UNITY_BUILD ON)
target_compile_features(weftlt_file PUBLIC cxx_std_20)
target_compile_options(weftlt_file PRIVATE $<$<CONFIG:Release>:-O1>)  # JSON is slow to optimise
target_include_directories(weftlt_file PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/clients>")
target_include_directories(weftlt_file SYSTEM PUBLIC $<BUILD_INTERFACE:${WEFTLT_JSON_INCLUDE_DIR}>)
target_link_libraries(weftlt_file PUBLIC weftlt::weftlt)

install(TARGETS weftlt_file EXPORT weftlt)
install(DIRECTORY include/weftlt TYPE INCLUDE)
weftlt_install_pkgconfig(weftlt-file.pc.in)
