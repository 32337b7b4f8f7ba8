# Tests of device memory. ci/gpu builds and runs test_gpu, test_pinned and test_capture; the others
# need no device.

add_executable(test_gpu test_gpu.c gpu.c reader.c)
target_link_libraries(test_gpu PRIVATE rmh_test_support ${CMAKE_DL_LIBS})

if(TARGET rmaheap::cuda)
    rmh_add_unit_test(no_cuda gpu.c)
    add_executable(test_pinned test_pinned.c gpu.c)
    add_executable(test_capture test_capture.c gpu.c)
    add_dependencies(test_capture stand_in_driver)
    rmh_add_test(NAME alloc.capture COMMAND test_capture $<TARGET_FILE:stand_in_driver> LABELS unit)
    foreach(name no_cuda pinned capture)
        target_link_libraries(test_${name} PRIVATE rmaheap::cuda rmh_test_support ${CMAKE_DL_LIBS})
    endforeach()
endif()

# The stand-in has the names of NVIDIA's libraries, in a folder that only ci/gpu puts on the path.
function(add_stand_in target file)
    add_library(${target} SHARED EXCLUDE_FROM_ALL ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} PREFIX "" SUFFIX ""
                          LIBRARY_OUTPUT_DIRECTORY stand-in)
    # Unoptimised, for the sake of HOOKED in memory.c.
    target_compile_options(${target} PRIVATE -O0 -Wno-missing-prototypes)
    add_dependencies(cuda_stand_in ${target})
endfunction()

add_custom_target(cuda_stand_in)
add_stand_in(stand_in_driver libcuda.so.1 stand_in/capture.c stand_in/contexts.c stand_in/memory.c
             stand_in/streams.c)
target_link_options(stand_in_driver PRIVATE LINKER:-z,nodelete)
add_stand_in(stand_in_nvml libnvidia-ml.so.1 stand_in/nvml.c)
foreach(version 11.0 12 13)
    add_stand_in(stand_in_runtime_${version} libcudart.so.${version} stand_in/runtime.c)
    target_link_libraries(stand_in_runtime_${version} PRIVATE stand_in_driver)
    target_link_options(stand_in_runtime_${version} PRIVATE LINKER:--default-symver)
endforeach()
