# The plug-in takes only headers from llama.cpp, and finds ggml's functions when it is loaded.
set(ggml ${WEFTLT_LLAMA_SOURCE}/ggml)
if(NOT EXISTS ${ggml}/src/ggml-cpu/traits.h)
  message(FATAL_ERROR "WEFTLT_LLAMA_SOURCE is ${WEFTLT_LLAMA_SOURCE}, which is no source tree of "
                      "llama.cpp: it has no ggml/src/ggml-cpu/traits.h.")
endif()
file(STRINGS ${ggml}/src/ggml-backend-impl.h api REGEX "#define GGML_BACKEND_API_VERSION")
if(NOT api MATCHES " 3$")
  string(REGEX MATCH "[0-9]+$" api "${api}")
  message(FATAL_ERROR "The llama.cpp in ${WEFTLT_LLAMA_SOURCE} has version ${api} of ggml's "
                      "back-end interface, and the plug-in is written for version 3.")
endif()

# What ggml_version() and ggml_commit() will say in a build of this tree.
file(STRINGS ${ggml}/CMakeLists.txt version REGEX "^set.GGML_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version "." version)
execute_process(COMMAND git rev-parse --absolute-git-dir HEAD WORKING_DIRECTORY ${ggml}
                OUTPUT_VARIABLE answer ERROR_QUIET)
set(commit unknown)
if(answer MATCHES "^(.+)\n([0-9a-f]+)\n$")
  set(commit ${CMAKE_MATCH_2})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_MATCH_1}/index)
endif()

add_library(weftlt_ggml_headers INTERFACE)
target_include_directories(weftlt_ggml_headers SYSTEM INTERFACE ${ggml}/include ${ggml}/src)

add_library(weftlt_llama OBJECT
  buffer.cpp choice.cpp host.cpp pages.cpp plans.cpp preload.cpp product.cpp routing.cpp weight.cpp)
target_include_directories(weftlt_llama PUBLIC ..)
target_link_libraries(weftlt_llama PUBLIC weftlt::weftlt weftlt_ggml_headers ${CMAKE_DL_LIBS})
target_compile_definitions(weftlt_llama INTERFACE WEFTLT_GGML_VERSION="${version}")
set_target_properties(weftlt_llama PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

function(weftlt_add_llama_plugin name commit)
  add_library(${name} MODULE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.cpp)
  target_link_libraries(${name} PRIVATE weftlt_llama)
  target_compile_definitions(${name} PRIVATE WEFTLT_GGML_COMMIT="${commit}")
  # ggml keeps pointers into the plug-in, so it must outlast dlclose.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
  set_target_properties(${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON INSTALL_RPATH $ORIGIN)
endfunction()

weftlt_add_llama_plugin(ggml-weftlt ${commit})
install(TARGETS ggml-weftlt DESTINATION ${CMAKE_INSTALL_LIBDIR})
