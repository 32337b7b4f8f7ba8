# `rmh-bench remote` and its test.
target_sources(rmh-bench PRIVATE remote/collection.c remote/command.c remote/descriptors.c
               remote/lending_owner_collected.c remote/lending_rmaheap.c remote/pairing.c)
rmh_add_test(NAME bench_remote LABELS bench
             COMMAND ${CMAKE_CURRENT_LIST_DIR}/test_command.sh $<TARGET_FILE:rmh-bench>)
