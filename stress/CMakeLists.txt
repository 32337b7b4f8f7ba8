add_subdirectory(tool)
add_subdirectory(sched)
add_subdirectory(verbs)
