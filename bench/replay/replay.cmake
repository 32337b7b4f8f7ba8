# `rmh-bench replay`, its import script and their tests.
find_library(CSV_LIBRARY csv REQUIRED)
set(reader replay/calls.c replay/input.c replay/layout.c replay/number.c replay/rows.c)
target_sources(rmh-bench PRIVATE commands/replay.c replay/churn.c replay/play.c replay/print.c
                                 replay/race.c replay/tape.c ${reader})
target_link_libraries(rmh-bench PRIVATE ${CSV_LIBRARY} m)
if(RMH_INSTALL)
    install(PROGRAMS replay/import-json TYPE BIN RENAME rmh-bench-import)
endif()

if(CMOCKA_FOUND)
    add_executable(test_replay_input replay/tests/test_input.c harness/fail.c ${reader})
    target_include_directories(test_replay_input PRIVATE .)
    target_compile_definitions(test_replay_input PRIVATE
                               SAMPLES="${CMAKE_CURRENT_LIST_DIR}/tests/")
    target_link_libraries(test_replay_input PRIVATE ${CSV_LIBRARY} PkgConfig::CMOCKA m)
    rmh_add_test(NAME replay_input COMMAND test_replay_input LABELS bench)
    add_executable(replay-workload replay/tests/workload.c)
    target_link_libraries(replay-workload PRIVATE rmaheap::rmaheap)
    rmh_add_test(NAME replay_commands LABELS bench
                 COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider
                         ${CMAKE_CURRENT_LIST_DIR}/tests
                 ENVIRONMENT RMH_BENCH=$<TARGET_FILE:rmh-bench>
                             REPLAY_WORKLOAD=$<TARGET_FILE:replay-workload>)
endif()
