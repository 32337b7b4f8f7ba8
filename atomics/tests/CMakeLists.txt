# The bitmaps on one thread, against plain arrays. stress/sched runs them on several.
foreach(name hints runs summary)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE rmh_atomics rmh_sync rmh_test_support)
    rmh_add_test(NAME atomics.${name} COMMAND test_${name} LABELS unit)
endforeach()
