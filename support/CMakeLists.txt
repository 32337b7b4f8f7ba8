# What the tests and the tools share. It links no rmaheap, since rmh-sched has a build of its own.
add_library(rmh_support STATIC stdout.c)
target_include_directories(rmh_support PUBLIC ${PROJECT_SOURCE_DIR})
