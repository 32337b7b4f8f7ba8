/*
 * Checks: cmocka, and assertions that know about statuses and error sentences.
 *
 * cmocka's assertions belong to the thread that runs the test. Other threads use require().
 */
#ifndef RMH_TEST_CHECK_H
#define RMH_TEST_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <rmaheap.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define assert_status(call, expected) check_status((call), (expected), #call, __FILE__, __LINE__)
#define assert_ok(call) assert_status(call, RMH_OK)

/* rmh_last_error() contains `text`, in any case. */
#define assert_error_mentions(text) check_error_mentions((text), __FILE__, __LINE__)

/* Ends the program unless `condition` holds. Safe on any thread. */
#define require(condition)                                                                         \
    ((condition) ? (void)0 : requirement_failed(#condition, __FILE__, __LINE__))

void check_status(rmh_status_t actual, rmh_status_t expected, const char *call, const char *file,
                  int line);
void check_error_mentions(const char *text, const char *file, int line);
_Noreturn void requirement_failed(const char *condition, const char *file, int line);

#endif
