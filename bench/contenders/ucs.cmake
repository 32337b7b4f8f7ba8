# The contenders ucx-mpool and ucx-rcache call UCX's service library, whose interface changes
# between releases. Tells them what this one has, or leaves them out.
include(CheckCSourceCompiles)
include(CMakePushCheckState)

# Its headers use two GNU keywords that strict C11 lacks.
set(ucs_definitions -Dasm=__asm__ -Dtypeof=__typeof__)

# Not cached, since a build tree may be pointed at another UCX.
function(ucs_compiles result header statement)
    unset(ucs_compiled CACHE)
    cmake_push_check_state(RESET)
    set(CMAKE_REQUIRED_QUIET ON)
    set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE ${ucs_definitions})
    set(CMAKE_REQUIRED_LIBRARIES PkgConfig::RMH_UCX)
    check_c_source_compiles("#include <ucs/${header}>\nint main(void) { ${statement}; }" ucs_compiled)
    cmake_pop_check_state()
    set(${result} "${ucs_compiled}" PARENT_SCOPE)
endfunction()

macro(ucs_contender name header statement)
    ucs_compiles(found ${header} "${statement}")
    if(NOT found)
        leave_out_contender(ucx-${name} "ucs/${header} was not usable at build time")
    endif()
endmacro()

macro(ucs_feature name header statement)
    ucs_compiles(found ${header} "${statement}")
    if(found)
        list(APPEND ucs_definitions -DBENCH_UCS_${name})
    endif()
endmacro()

ucs_contender(mpool datastruct/mpool.h "ucs_mpool_put(ucs_mpool_get(0))")
ucs_contender(rcache memory/rcache.h "ucs_rcache_region_put(0, 0)")
ucs_feature(MPOOL_PARAMS datastruct/mpool.h "return sizeof(ucs_mpool_params_t)")
ucs_feature(RCACHE_ALIGNMENT memory/rcache.h "return sizeof((ucs_rcache_params_t){0}.alignment)")
ucs_feature(RCACHE_MERGE memory/rcache.h "return sizeof((ucs_rcache_ops_t){0}.merge)")
ucs_feature(RCACHE_LRU_LOCK memory/rcache.h "return UCS_RCACHE_FLAG_NEED_LRU_LOCK")
set_source_files_properties(contenders/ucx_mpool.c contenders/ucx_rcache.c
                            PROPERTIES COMPILE_OPTIONS "${ucs_definitions}")
