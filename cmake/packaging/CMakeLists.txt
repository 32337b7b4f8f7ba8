if(RMH_WITH_UCX AND NOT RMH_LIBRARY_ONLY)
    add_subdirectory(tests)
endif()

# Only this prefix selects Debian's multiarch directory.
if(RMH_INSTALL AND CMAKE_INSTALL_PREFIX MATCHES "^/usr/?$")
    include(Deb.cmake)
endif()
