/* The reader gives one result however a file was saved, and names the line of a fault. */
#include "replay/input.h"
#include "replay/rows.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define CALLS "time,block,size,alignment,call\n"

static bool read_text(const char *text, input_t *input)
{
    char path[] = "/tmp/replay-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    bool good = input_read(path, input);
    unlink(path);
    return good;
}

static void every_spelling_gives_the_same_histogram(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "64, 1.5, 2\n4096, 3, 4\n",
        ("\xEF\xBB\xBFSizes\r\n\r\nLIVE;Note;Size "
         "(bytes);Rate\r\n4;\"a;\nb\";4096;3\r\n;;\r\n2;;64;1,5"),
        "64\t1,5\t2\r4096.0\t3\t4\r",
        "64,1.5,2\n4.096E+03,3,4\n120000000000,1e-9,1e-9\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        input_t input;
        assert_true(read_text(texts[i], &input));
        assert_int_equal(input.count, 2);
        assert_int_equal(input.left_out, i == 3);
        assert_true(input.entries[0].rate == 1.5 && input.entries[0].live == 2);
        assert_int_equal(input.entries[1].size, 4096);
        free(input.entries);
    }
}

static void a_fault_gets_its_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"size;rate\n\n1.024;1\n", ":3: size '1.024' is ambiguous"},
        {"size;rate\n64;1,234\n", ":2: '1,234' is ambiguous"},
        {"size,rate\n64,1,5\n", ":2: 3 cells"},
        {"size,rate\n64,nan\n", ":2: rate 'nan' is not"},
        {"size,rate\n64,\"1\n", ":2: a quote"},
        {"a,b\n64,1\n", ":1: expected the columns"},
        {"64,1\n549755813888,1\n", ":2: the size must be under 512 GiB"},
        {"0,1,2,64\nTotal,1,2,64\n", ":2: this row is not data"},
        {"0,1,2,1.2E+06\n", ":1: size '1.2E+06' may be rounded"},
        {"#DIV/0!,1,2\n64,1,2\n", ":1: expected the columns"},
        {"id,lower,upper,size\n-,-,-,B\n0,1,2,64\n", ":2: this row is not data"},
        {"size,rate,live\n-,1/s,-\n64,1,2\n", ":2: this row is not data"},
        {"size;rate\n[KiB];%\n64;1\n", ":2: this row is not data"},
        {"size|rate\n---|--:\n64|1\n", ":2: this row is not data"},
        {"size,rate\n-,-\n64,1\n", ":2: this row is not data"},
        {"n/a,1,2\n64,1,2\n", "neither such a header nor all numbers"},
        {"size,rate\n4\u00A0096,1\n", "leave out any thousands separators"},
        {" \n", ": the file is empty"},
        {"size,rate\n64,1\nsize,rate\n8,1\n", ":3: this row is not data"},
        {"size,rate\n64,1\nExported on Monday\n", ":3: this row is not data"},
        {"size,rate\n-,1\n", ":2: size '-' is not a number"},
        {"size,rate\n64,-\n", ":2: rate '-' is not a number"},
        {"size,rate\n-64,1\n", ":2: size '-64' is negative"},
        {"size,rate\n64,-.5\n", ":2: rate '-.5' is negative"},
        {"size,rate\n8 bytes,1\n", ":2: size '8 bytes' is not a plain number; write it with no"},
        {"size,rate\n64,1-2\n", ":2: rate '1-2' is not a plain number; write it with no"},
        {"size;rate\n1,048,576;1\n", "leave out any thousands separators"},
        {"size;rate\n64;1 234\n", "leave out any thousands separators"},
        {"{\n\"valSizeRange\": [\n1,\n2]}\n", ": this is JSON; convert it"},
        {"0,5,4,64\n", ":1: upper '4' is before"},
        {"0,1,2,549755813888\n", ":1: size '549755813888' must be under 512 GiB"},
        {"lower,upper,size,alignment\n1,2,64,24\n", ":2: alignment '24' must be a power of two"},
        {CALLS "1,1,64,0,take\n", ":2: call 'take' is not"},
        {CALLS "1,1,64,0,alloc\n2,7,0,0,free\n", ":3: the block is not live"},
        {CALLS "1,1,64,0,alloc\n2,1,64,0,alloc\n", ":3: the block is live already"},
        {CALLS "1,1,64,0,alloc\n1,1,0,0,free\n", ":3: the block has another call"},
        {"# rmaheap trace, format 3\n0,1,2,64\n", ":1: this is trace format 3"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        input_t input;
        assert_false(read_text(cases[i][0], &input));
        free(input.entries);
        if (strstr(input.error, cases[i][1]) == NULL) {
            fail_msg("'%s' lacks '%s'", input.error, cases[i][1]);
        }
    }
}

static void format_1_keeps_all_64_bits_of_its_times(void **state)
{
    (void)state;
    input_t input;
    assert_true(input_read(SAMPLES "trace-format-1.csv", &input));
    assert_true(input.is_trace);
    assert_int_equal(input.count, 3);
    assert_int_equal(input.entries[0].lower, 9007199254740993);
    assert_non_null(strstr(input.warning, "may be incomplete"));
    free(input.entries);
}

static void format_2_has_alignments_and_the_blocks_that_were_never_freed(void **state)
{
    (void)state;
    static const entry_t expected[] = {
        {.lower = 1, .upper = 3, .size = 100},
        {.lower = 2, .upper = 5, .size = 3000000, .alignment = 8192},
        {.lower = 4, .upper = 6, .size = 512, .alignment = 4096},
        {.lower = 5, .upper = 7, .size = 70000, .alignment = 8192},
    };
    input_t input;
    assert_true(input_read(SAMPLES "trace-format-2.csv", &input));
    assert_null(input.warning);
    assert_int_equal(input.count, 4);
    assert_memory_equal(input.entries, expected, sizeof expected);
    free(input.entries);
}

static void half_a_row_is_left_out_with_a_warning(void **state)
{
    (void)state;
    char text[] = CALLS "1,1,64,0,alloc\n2,2,4096,4096,alloc";
    bool whole = true;
    for (char *end = text + strlen(text); end[-1] != '\n'; *--end = '\0', whole = false) {
        input_t input;
        assert_true(read_text(text, &input));
        assert_int_equal(input.count, whole ? 2 : 1);
        assert_int_equal(input.warning == NULL, whole);
        free(input.entries);
    }
}

static void a_line_may_reach_the_limit_but_not_pass_it(void **state)
{
    (void)state;
    static char text[MAX_LINE_BYTES + 32];
    for (int excess = 0; excess <= 1; excess++) {
        snprintf(text, sizeof text, "size,rate\r\n64,%*d\r\n", MAX_LINE_BYTES - 3 + excess, 1);
        input_t input;
        assert_int_equal(read_text(text, &input), !excess);
        assert_int_equal(strstr(input.error, ":2: the line is past the limit") != NULL, excess);
        free(input.entries);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_histogram),
        cmocka_unit_test(a_fault_gets_its_line_and_cause),
        cmocka_unit_test(format_1_keeps_all_64_bits_of_its_times),
        cmocka_unit_test(format_2_has_alignments_and_the_blocks_that_were_never_freed),
        cmocka_unit_test(half_a_row_is_left_out_with_a_warning),
        cmocka_unit_test(a_line_may_reach_the_limit_but_not_pass_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
