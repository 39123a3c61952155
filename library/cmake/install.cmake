# The library, its headers, and packages for CMake and pkg-config that can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weftlt)
install(TARGETS weftlt EXPORT weftlt)
install(DIRECTORY include/weftlt TYPE INCLUDE)
install(EXPORT weftlt NAMESPACE weftlt:: FILE weftltConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(weftltConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weftltConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/weftlt.pc.in weftlt.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weftlt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
