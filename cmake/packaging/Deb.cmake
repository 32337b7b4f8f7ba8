# The target `package`: one .deb with all that is installed, the headers included.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/Modes.cmake)

# The project has no address. Whoever distributes a package gives their own.
set(CPACK_PACKAGE_CONTACT "The rmaheap project" CACHE STRING "The Maintainer field of the .deb")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The shared and static libraries, the headers, and files for CMake and pkg-config.")

# dpkg-shlibdeps adds what running needs. These are what building against the package needs.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "liburcu-dev, pkgconf | pkg-config")
if(RMH_WITH_UCX)
    # The library loads libucx0 on demand, which dpkg-shlibdeps cannot see.
    string(PREPEND CPACK_DEBIAN_PACKAGE_DEPENDS "libucx0 (>= 1.13), libucx-dev (>= 1.13), ")
endif()

# Only those who build against a kind need its headers.
set(suggested "")
if(TARGET rmaheap::verbs)
    list(APPEND suggested libibverbs-dev)
endif()
if(TARGET rmaheap::fabric)
    list(APPEND suggested libfabric-dev)
endif()
list(JOIN suggested ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)

set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
