# Sets rmh_version from the macros in <rmaheap.h>.

set(rmh_header ${CMAKE_CURRENT_LIST_DIR}/../alloc/include/rmaheap.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rmh_header})

set(rmh_version "")
foreach(part MAJOR MINOR PATCH)
    file(STRINGS ${rmh_header} rmh_line REGEX "^#define RMH_VERSION_${part} ")
    if(NOT rmh_line MATCHES " (0|[1-9][0-9]?[0-9]?)$")
        message(FATAL_ERROR "${rmh_header} must define RMH_VERSION_${part} as 0 to 999")
    endif()
    list(APPEND rmh_version ${CMAKE_MATCH_1})
endforeach()
list(JOIN rmh_version . rmh_version)
