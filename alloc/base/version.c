/* The version that the library was built as, which may be later than a program's headers. */

#include <rmaheap.h>

unsigned rmh_version(void)
{
    return RMH_VERSION;
}

const char *rmh_version_string(void)
{
    return RMH_VERSION_STRING;
}
