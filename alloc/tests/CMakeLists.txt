# Tests that use the library as a program would: through <rmaheap.h> and the shared object.

add_subdirectory(support)

if(RMH_SANITIZE)
    set(sanitized 1)
else()
    set(sanitized 0)
endif()

# rmh_add_unit_test(NAME sources...)
#
# Builds the cmocka program test_NAME and registers it as the test alloc.NAME.
function(rmh_add_unit_test name)
    add_executable(test_${name} ${ARGN})
    target_link_libraries(test_${name} PRIVATE rmh_test_support)
    target_compile_definitions(test_${name} PRIVATE RMH_SANITIZED=${sanitized}
                               RMH_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING_EMULATOR}>)
    rmh_add_test(NAME alloc.${name} COMMAND test_${name} LABELS unit)
endfunction()

rmh_add_unit_test(agreement test_agreement.c)
rmh_add_unit_test(answers test_answers.c)
rmh_add_unit_test(askers test_askers.c)
rmh_add_unit_test(blocks test_blocks.c)
rmh_add_unit_test(capacity test_capacity.c)
rmh_add_unit_test(config test_config.c)
rmh_add_unit_test(containers test_containers.c)
set_tests_properties(alloc.containers PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: .* namespace")
rmh_add_unit_test(defer test_defer.c)
set_property(TEST alloc.defer APPEND PROPERTY ENVIRONMENT UCX_TLS=self,tcp)
rmh_add_unit_test(environment test_environment.c)
rmh_add_unit_test(exact_sizes test_exact_sizes.c)
rmh_add_unit_test(footprint test_footprint.c)
target_link_libraries(test_footprint PRIVATE m)
rmh_add_unit_test(full_heap test_full_heap.c)
rmh_add_unit_test(holes test_holes.c)
rmh_add_unit_test(fork test_fork.c)
rmh_add_unit_test(bins test_bins.c)
rmh_add_unit_test(hoarding test_hoarding.c)
rmh_add_unit_test(growth test_growth.c)
rmh_add_unit_test(limits test_limits.c)
rmh_add_unit_test(maintain test_maintain.c)
rmh_add_unit_test(membarrier test_membarrier.c)
rmh_add_unit_test(inspect test_inspect.c)
target_compile_definitions(test_inspect PRIVATE
                           REPORT_SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/report-format-1.json")
rmh_add_unit_test(lingering test_lingering.c)
rmh_add_unit_test(misuse test_misuse.c)
rmh_add_unit_test(model test_model.c)
rmh_add_unit_test(ownership test_ownership.c)
rmh_add_unit_test(provider test_provider.c)
rmh_add_unit_test(registrations test_registrations.c)
rmh_add_unit_test(resize test_resize.c)
rmh_add_unit_test(room test_room.c)
rmh_add_unit_test(silence test_silence.c)
set_property(TEST alloc.silence APPEND PROPERTY ENVIRONMENT UCX_WARN_UNUSED_ENV_VARS=y)
rmh_add_unit_test(tags test_tags.c)
rmh_add_unit_test(tight_limits test_tight_limits.c)
rmh_add_unit_test(threads test_threads.c)
rmh_add_unit_test(trace test_trace.c)
rmh_add_unit_test(transport test_transport.c)
rmh_add_unit_test(trim test_trim.c)
rmh_add_unit_test(ucx test_ucx.c)
rmh_add_unit_test(vector test_vector.c)
rmh_add_unit_test(victims test_victims.c)
rmh_add_unit_test(wait test_wait.c)
# These are long, and no two of their threads ever run at once.
if(RMH_SANITIZE MATCHES thread)
    set_tests_properties(alloc.agreement alloc.answers alloc.footprint PROPERTIES DISABLED ON)
endif()
rmh_add_unit_test(version test_version.c)
target_compile_definitions(test_version PRIVATE BUILD_VERSION="${PROJECT_VERSION}")
rmh_add_unit_test(placement test_placement.c)
set_property(TEST alloc.placement APPEND PROPERTY ENVIRONMENT UCX_TLS=self,sysv,posix,tcp)
rmh_add_unit_test(device_bytes test_device_bytes.c ../provider/ucx_loop.c)
target_include_directories(test_device_bytes PRIVATE ${PROJECT_SOURCE_DIR})

rmh_add_unit_test(outside_calls test_outside_calls.c support/interpose.c)
target_link_libraries(test_outside_calls PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(test_outside_calls PROPERTIES ENABLE_EXPORTS ON)

# These look inside, to damage a heap or a ring, so they link the library's own objects.
foreach(name check ring)
    rmh_add_unit_test(${name} test_${name}.c $<TARGET_OBJECTS:rmh_objects>)
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(test_${name} PRIVATE PkgConfig::RMH_URCU)
endforeach()

rmh_add_unit_test(wire test_wire.c ../remote/peer/directory.c ../remote/wire/news.c ../remote/wire/wire.c
                  ../base/error.c ../base/size_text.c)
target_include_directories(test_wire PRIVATE ${PROJECT_SOURCE_DIR})

include(platforms.cmake)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    foreach(name cplusplus cplusplus20_no_rtti cplusplus_no_exceptions)
        add_executable(test_${name} test_cplusplus.cpp)
        target_link_libraries(test_${name} PRIVATE rmaheap::rmaheap PkgConfig::CMOCKA
                              Threads::Threads)
        target_compile_options(test_${name} PRIVATE -Wpedantic)
        rmh_add_test(NAME alloc.${name} COMMAND test_${name} LABELS unit)
    endforeach()
    # The variants are unoptimised to build sooner, and clang-tidy reads the file only once.
    target_compile_options(test_cplusplus20_no_rtti PRIVATE -O0 -fno-rtti)
    target_compile_options(test_cplusplus_no_exceptions PRIVATE -O0 -fno-exceptions)
    set_target_properties(test_cplusplus20_no_rtti PROPERTIES CXX_STANDARD 20)
    set_target_properties(test_cplusplus20_no_rtti test_cplusplus_no_exceptions
                          PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
else()
    message(STATUS "No C++ compiler: the test of <rmaheap.hpp> is left out")
endif()

rmh_add_test(NAME alloc.exports LABELS packaging
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_exports.sh
                     $<TARGET_FILE:rmaheap::rmaheap> ${PROJECT_SOURCE_DIR}/alloc/include)
