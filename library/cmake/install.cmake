# The library, its headers, and packages for CMake and pkg-config that can be moved.
include(CMakePackageConfigHelpers)

# A static library leaves its needs to the program, which may be in C.
get_target_property(kind weftlt TYPE)
set(pkgconfig_needs "")
set(package_needs "")
if(kind STREQUAL STATIC_LIBRARY)
  target_link_libraries(weftlt INTERFACE stdc++ m)
  set(pkgconfig_needs " -lstdc++ -lm -pthread")
  set(package_needs "find_dependency(Threads)")
  if(WEFTLT_HAVE_CUDA)
    string(APPEND pkgconfig_needs " -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -ldl -lrt")
    string(APPEND package_needs "\nfind_dependency(CUDAToolkit)")
  endif()
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weftlt)
install(TARGETS weftlt weftlt_compat EXPORT weftlt)
install(DIRECTORY include/weftlt TYPE INCLUDE)
install(EXPORT weftlt NAMESPACE weftlt:: FILE weftltTargets.cmake DESTINATION ${package_dir})
configure_file(cmake/weftltConfig.cmake.in weftltConfig.cmake @ONLY)
write_basic_package_version_file(weftltConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weftltConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/weftltConfigVersion.cmake
        DESTINATION ${package_dir})

function(weftlt_install_pkgconfig template)
  file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  cmake_path(GET template STEM package)
  configure_file(${template} ${package}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
weftlt_install_pkgconfig(cmake/weftlt.pc.in)
weftlt_install_pkgconfig(cmake/weftlt-compat.pc.in)
