pkg_check_modules(RMH_URING IMPORTED_TARGET liburing>=2.2)
if(NOT RMH_URING_FOUND)
    return()
endif()

add_executable(fixed_buffers fixed_buffers.c)
target_link_libraries(fixed_buffers PRIVATE rmaheap::rmaheap PkgConfig::RMH_URING)

# fixed_buffers fails unless every byte comes back, across growth and trim.
rmh_add_test(NAME fixed_buffers COMMAND fixed_buffers LABELS unit)

add_executable(fixed_buffers_late_unpin fixed_buffers.c late_unpin.c)
target_link_libraries(fixed_buffers_late_unpin PRIVATE rmaheap::rmaheap PkgConfig::RMH_URING
                      ${CMAKE_DL_LIBS})
rmh_add_test(NAME fixed_buffers_late_unpin COMMAND fixed_buffers_late_unpin LABELS unit)
