# `rmh-bench remote` and its test.
target_sources(rmh-bench PRIVATE commands/remote.c remote/collection.c remote/descriptors.c
               remote/lending_owner_collected.c remote/lending_rmaheap.c remote/pairing.c)
rmh_add_test(NAME bench_remote LABELS bench
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/remote.sh $<TARGET_FILE:rmh-bench>)
