# Kinds of registration. Each is a library of its own that uses only rmaheap's public API, so that its
# dependency is linked only by those who use it.

# rmh_add_kind(NAME SOURCES ... [MODULE pkg-config-module])
#
# Builds librmaheap-NAME as the target rmaheap::NAME, whose header is rmaheap_NAME.h beside its
# sources. It does nothing if RMH_WITH_<NAME> is off, or is AUTO and the module is missing.
function(rmh_add_kind name)
    cmake_parse_arguments(PARSE_ARGV 1 kind "" MODULE SOURCES)
    string(TOUPPER ${name} capitals)
    set(wanted ${RMH_WITH_${capitals}})
    if(NOT wanted)
        return()
    endif()
    set(dependency)
    if(kind_MODULE)
        pkg_check_modules(RMH_${capitals} IMPORTED_TARGET GLOBAL ${kind_MODULE})
        if(NOT RMH_${capitals}_FOUND AND wanted STREQUAL AUTO)
            return()
        elseif(NOT RMH_${capitals}_FOUND)
            message(FATAL_ERROR "RMH_WITH_${capitals} needs ${kind_MODULE}: install it, or set OFF")
        endif()
        set(dependency PkgConfig::RMH_${capitals})
    endif()
    set(version_script ${PROJECT_SOURCE_DIR}/cmake/kind.map)
    add_library(rmaheap_${name} SHARED ${kind_SOURCES})
    add_library(rmaheap::${name} ALIAS rmaheap_${name})
    target_include_directories(rmaheap_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
    target_link_libraries(rmaheap_${name} PUBLIC rmaheap ${dependency})
    target_link_options(rmaheap_${name} PRIVATE LINKER:--version-script=${version_script})
    set_target_properties(rmaheap_${name} PROPERTIES OUTPUT_NAME rmaheap-${name} EXPORT_NAME ${name}
                          VERSION ${PROJECT_VERSION} SOVERSION 0 C_VISIBILITY_PRESET hidden
                          LINK_DEPENDS ${version_script} INSTALL_RPATH_USE_LINK_PATH ON)
    if(RMH_INSTALL)
        rmh_install_kind(${name} "${kind_MODULE}")
    endif()
endfunction()

add_subdirectory(verbs)
add_subdirectory(fabric)
add_subdirectory(cuda)
