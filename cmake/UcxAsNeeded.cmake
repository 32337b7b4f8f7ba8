# Defines rmh::ucx from pkg-config's results in RMH_UCX. It gives a program UCX's headers, and links
# UCX only if the program calls it, whatever the toolchain's default. The package installs this file.

if(NOT TARGET rmh::ucx)
    add_library(rmh::ucx INTERFACE IMPORTED ${rmh_ucx_scope})
    # One argument, so that CMake neither reorders nor merges its parts.
    string(JOIN , rmh_ucx_link -Wl --push-state --as-needed ${RMH_UCX_LINK_LIBRARIES} --pop-state)
    set_target_properties(rmh::ucx PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${RMH_UCX_INCLUDE_DIRS}"
        INTERFACE_LINK_DIRECTORIES "${RMH_UCX_LIBRARY_DIRS}"
        INTERFACE_LINK_LIBRARIES "${rmh_ucx_link}")
    unset(rmh_ucx_link)
endif()
