# Options, dependencies and compiler flags that every directory shares.

# The cache is the parent's if there is one. It sets these options as plain variables, or not at all.
if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    option(RMH_LIBRARY_ONLY "Build the library without tools, examples or tests" OFF)
    option(RMH_INSTALL "Add the install rules" ON)
    option(RMH_WITH_UCX "Build with UCX" ON)
    option(RMH_WERROR "Treat warnings as errors" OFF)
    option(RMH_MEMORY_CHECKERS "Tell AddressSanitizer and Valgrind of each block" OFF)
    set(RMH_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")
else()
    foreach(option RMH_LIBRARY_ONLY RMH_WITH_UCX)
        if(NOT DEFINED ${option})
            set(${option} ON)
        endif()
    endforeach()
endif()

foreach(kind VERBS FABRIC CUDA)
    if(PROJECT_IS_TOP_LEVEL)
        set(RMH_WITH_${kind} AUTO CACHE STRING "Build this kind of registration: ON, OFF or AUTO")
    elseif(NOT DEFINED RMH_WITH_${kind})
        set(RMH_WITH_${kind} OFF)
    endif()
endforeach()

if(RMH_INSTALL OR NOT RMH_LIBRARY_ONLY)
    include(GNUInstallDirs)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
if(RMH_WITH_UCX)
    pkg_check_modules(RMH_UCX IMPORTED_TARGET GLOBAL ucx>=1.13)
    if(NOT RMH_UCX_FOUND)
        message(FATAL_ERROR "UCX 1.13 or later not found: install it (libucx-dev), name its prefix "
                            "in CMAKE_PREFIX_PATH, or set RMH_WITH_UCX=OFF")
    endif()
endif()
pkg_check_modules(RMH_URCU REQUIRED IMPORTED_TARGET GLOBAL liburcu-bp)

if(NOT RMH_LIBRARY_ONLY)
    enable_testing()
    if(RMH_WITH_UCX)
        pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
        if(NOT CMOCKA_FOUND)
            message(STATUS "cmocka not found: the tests are left out")
        endif()
    else()
        set(CMOCKA_FOUND FALSE)
        message(STATUS "Without UCX: the unit tests, rmh-stress and rmh-bench are left out")
    endif()
endif()

# These are directory properties, so a parent project does not inherit them.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
add_compile_definitions(_GNU_SOURCE)
if(PROJECT_IS_TOP_LEVEL) # A parent's debug build must not make the library abort.
    add_compile_definitions($<$<CONFIG:Debug>:RMH_ASSERTIONS>)
endif()
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wundef
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(RMH_WERROR)
    add_compile_options(-Werror)
endif()
if(RMH_SANITIZE)
    add_compile_options(-fsanitize=${RMH_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${RMH_SANITIZE})
endif()

# rmh_add_test(NAME name COMMAND ... [LABELS ...] [ENVIRONMENT ...] [TIMEOUT seconds])
#
# A test that keeps UCX on loopback and leaves signals and munmap to the sanitizers.
function(rmh_add_test)
    cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;TIMEOUT" "COMMAND;LABELS;ENVIRONMENT")
    if(NOT test_TIMEOUT)
        set(test_TIMEOUT 240)
    endif()
    set(environment UCX_NET_DEVICES=lo UCX_MEM_EVENTS=n UCX_HANDLE_ERRORS=none
                    UCX_WARN_UNUSED_ENV_VARS=n ${test_ENVIRONMENT})
    add_test(NAME ${test_NAME} COMMAND ${test_COMMAND})
    set_tests_properties(${test_NAME} PROPERTIES ENVIRONMENT "${environment}"
                         LABELS "${test_LABELS}" TIMEOUT ${test_TIMEOUT} SKIP_RETURN_CODE 77)
endfunction()
