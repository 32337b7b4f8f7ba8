/*
 * For ThreadSanitizer: treat a put over TCP like one from a NIC, which it cannot see.
 *
 * UCX carries out such a put with memcpy. A reader's free is one, and lands in a ring that any
 * thread may be collecting from. The ring's format is made for that, torn words included.
 */
const char *suppressions(void) __asm__("__tsan_default_suppressions");

__attribute__((visibility("default"))) const char *suppressions(void)
{
    return "race:^ucp_put_handler$\n";
}
