# cublasLt.h and hipblaslt/hipblaslt.h: a macro for each of our public names, under the peer's spelling.
set(compat_dir ${CMAKE_CURRENT_BINARY_DIR}/compat)
set(headers include/weftlt/weftlt.h include/weftlt/weftlt_types.h include/weftlt/weftlt_tensor.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers} cmake/compat_defaults.h.in)

set(public_names "")
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "weftLt[A-Za-z]+(_t|\\()|WEFTLT_[A-Za-z0-9_]+ = " found "${text}")
  list(APPEND public_names ${found})
endforeach()
list(TRANSFORM public_names REPLACE "[ =(]" "")
list(REMOVE_DUPLICATES public_names)

# `blas` and `runtime` are the peer's prefixes, such as cublas and cuda.
function(weftlt_write_compat header blas runtime)
  string(TOUPPER ${blas} BLAS)
  string(TOUPPER ${runtime} RUNTIME)
  set(renames "")
  foreach(ours IN LISTS public_names)
    string(REGEX REPLACE "^weftLt(Status_t|Operation_t|ComputeType_t)$" "${blas}\\1" theirs ${ours})
    string(REGEX REPLACE "^weftLtDataType_t$" "${runtime}DataType_t" theirs ${theirs})
    string(REGEX REPLACE "^weftLt" "${blas}Lt" theirs ${theirs})
    string(REGEX REPLACE "^WEFTLT_(STATUS|OP|COMPUTE)_" "${BLAS}_\\1_" theirs ${theirs})
    string(REGEX REPLACE "^WEFTLT_R_" "${RUNTIME}_R_" theirs ${theirs})
    string(REGEX REPLACE "^WEFTLT_" "${BLAS}LT_" theirs ${theirs})
    if(ours MATCHES "^weftLtMatmulDesc(Create|Init)$")
      continue()  # compat_defaults.h.in has these
    elseif(NOT theirs STREQUAL hipblasLtGetVersion)  # whose arguments differ
      string(APPEND renames "#undef ${theirs}\n#define ${theirs} ${ours}\n")
    endif()
  endforeach()
  file(READ cmake/compat_defaults.h.in defaults)
  string(CONFIGURE "${defaults}" defaults @ONLY)
  cmake_path(GET header FILENAME name)
  configure_file(cmake/${name}.in ${compat_dir}/${header} @ONLY)
endfunction()

weftlt_write_compat(cublasLt.h cublas cuda)
weftlt_write_compat(hipblaslt/hipblaslt.h hipblas hip)

add_library(weftlt_compat INTERFACE)
add_library(weftlt::compat ALIAS weftlt_compat)
set_target_properties(weftlt_compat PROPERTIES EXPORT_NAME compat)
target_link_libraries(weftlt_compat INTERFACE weftlt)
target_include_directories(weftlt_compat INTERFACE
  $<BUILD_INTERFACE:${compat_dir}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/weftlt/compat>)
