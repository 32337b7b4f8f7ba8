# rmh-peak, which the report runs. It links jemalloc with other settings than rmh-bench does.
if(TARGET private-jemalloc)
    add_executable(rmh-peak peak/main.c peak/peak_jemalloc.c peak/peak_rmaheap.c
                            harness/fail.c harness/script.c harness/source.c)
    target_include_directories(rmh-peak PRIVATE .)
    target_link_libraries(rmh-peak PRIVATE rmh_support rmaheap::rmaheap private-jemalloc)
    add_dependencies(rmh-bench rmh-peak)
endif()
