add_library(blob-common STATIC common/channel.c common/context.c common/deadline.c common/net.c
                               common/options.c common/protocol.c)
target_include_directories(blob-common PUBLIC .)
target_link_libraries(blob-common PUBLIC rmaheap::rmaheap PkgConfig::RMH_UCX Threads::Threads)

# The whole server, main included, but for its allocator: link it with a file that
# implements server/buffers.h.
add_library(blob-server-core STATIC server/acceptor.c server/cache.c server/conversation.c
                                    server/index.c server/main.c server/recency.c server/report.c
                                    server/store.c)
target_link_libraries(blob-server-core PUBLIC blob-common)

add_executable(blob-server server/buffers_rmaheap.c server/parking.c)
target_link_libraries(blob-server PRIVATE blob-server-core)

add_library(blob-client-core STATIC client/connection.c client/jobs.c client/lanes.c
                                    client/pattern.c client/report.c client/workload.c)
target_link_libraries(blob-client-core PUBLIC blob-common)

add_executable(blob-client client/main.c)
target_link_libraries(blob-client PRIVATE blob-client-core)

add_subdirectory(tests)
