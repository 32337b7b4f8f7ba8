# What the tests and the tools share. It links no rmaheap, since rmh-sched has a build of its own.
add_library(rmh_support STATIC child.c endpoint.c registry.c stdout.c)
target_include_directories(rmh_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(rmh_support PUBLIC PkgConfig::RMH_UCX)
