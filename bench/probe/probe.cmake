# rmh-probe, which the report and its guard run. Whatever builds rmh-bench for them gets it too.
add_executable(rmh-probe probe/counted.c probe/crowded.c probe/growing.c probe/main.c
                         probe/resident.c probe/sleepers.c probe/stock.c
                         harness/fail.c harness/script.c)
target_include_directories(rmh-probe PRIVATE .)
target_link_libraries(rmh-probe PRIVATE rmh_support rmaheap::rmaheap Threads::Threads m)
target_compile_options(rmh-probe PRIVATE -fno-plt)
add_dependencies(rmh-bench rmh-probe)
