# Installs libraries with their headers, their files of the CMake package and their pkg-config files.

if(NOT RMH_INSTALL)
    return()
endif()

include(CMakePackageConfigHelpers)

set(rmh_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rmaheap)

# Paths are relative to the file, because `cmake --install --prefix` can still move it.
function(rmh_install_pc template file)
    file(RELATIVE_PATH pc_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
         ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(${PROJECT_SOURCE_DIR}/cmake/${template} ${file} @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

function(rmh_install_library)
    install(TARGETS rmaheap rmaheap_static EXPORT rmaheap-targets
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/alloc/include/ TYPE INCLUDE
            FILES_MATCHING PATTERN *.h PATTERN *.hpp)
    install(EXPORT rmaheap-targets NAMESPACE rmaheap:: DESTINATION ${rmh_package_dir})

    set(with_ucx FALSE)
    set(requires "")
    set(as_needed "")
    if(RMH_WITH_UCX)
        set(with_ucx TRUE)
        set(requires "ucx >= 1.13")
        # UCX's flags follow ours, so a program that does not call UCX is linked without it.
        set(as_needed " -Wl,--as-needed")
        install(FILES ${PROJECT_SOURCE_DIR}/cmake/UcxAsNeeded.cmake DESTINATION ${rmh_package_dir})
    endif()
    configure_file(${PROJECT_SOURCE_DIR}/cmake/rmaheap-config.cmake.in rmaheap-config.cmake @ONLY)
    # Later releases keep every program working, so any newer version will do.
    write_basic_package_version_file(rmaheap-config-version.cmake COMPATIBILITY AnyNewerVersion)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rmaheap-config.cmake
                  ${CMAKE_CURRENT_BINARY_DIR}/rmaheap-config-version.cmake
            DESTINATION ${rmh_package_dir})
    rmh_install_pc(rmaheap.pc.in rmaheap.pc)
endfunction()

# Each kind has an export of its own, so that only those who ask for it need `module`, if it has one.
function(rmh_install_kind name module)
    install(TARGETS rmaheap_${name} EXPORT rmaheap-${name}-targets
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(FILES rmaheap_${name}.h TYPE INCLUDE)
    install(EXPORT rmaheap-${name}-targets NAMESPACE rmaheap:: DESTINATION ${rmh_package_dir})

    string(TOUPPER ${name} capitals)
    configure_file(${PROJECT_SOURCE_DIR}/cmake/kind-config.cmake.in rmaheap-${name}.cmake @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rmaheap-${name}.cmake DESTINATION ${rmh_package_dir})
    # CMake allows no spaces in "libfabric>=1.9", and pkg-config wants them.
    string(REGEX REPLACE "[<>=]+" " \\0 " module "${module}")
    rmh_install_pc(kind.pc.in rmaheap-${name}.pc)
endfunction()
