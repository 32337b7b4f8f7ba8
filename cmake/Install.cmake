# Installs the libraries, the headers, the CMake package and the pkg-config file.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rmaheap)
install(TARGETS rmaheap rmaheap_static EXPORT rmaheap-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/alloc/include/ TYPE INCLUDE
        FILES_MATCHING PATTERN *.h PATTERN *.hpp)
install(EXPORT rmaheap-targets NAMESPACE rmaheap:: DESTINATION ${package_dir})

# Later releases keep every program working, so any newer version will do.
write_basic_package_version_file(rmaheap-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/rmaheap-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/rmaheap-config-version.cmake DESTINATION ${package_dir})

# Paths are relative to the file, because `cmake --install --prefix` can still move it.
file(RELATIVE_PATH pc_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${PROJECT_SOURCE_DIR}/cmake/rmaheap.pc.in rmaheap.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rmaheap.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
