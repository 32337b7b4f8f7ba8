/* The reader gives one result however a file was saved, and names the line of a fault. */
#include "replay/input.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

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
        {"64,1\n2000000000,1\n", ":2: sizes past the limit"},
        {"0,1,2,64\nTotal,1,2,64\n", ":2: this looks like a row of totals"},
        {"0,1,2,1.2E+06\n", ":1: size '1.2E+06' may be rounded"},
        {"#DIV/0!,1,2\n64,1,2\n", ":1: expected the columns"},
        {"id,lower,upper,size\n-,-,-,B\n0,1,2,64\n", ":2: this looks like a row of units"},
        {"size,rate,live\n-,1/s,-\n64,1,2\n", ":2: this looks like a row of units"},
        {"size;rate\n[KiB];%\n64;1\n", ":2: this looks like a row of units"},
        {"size|rate\n---|--:\n64|1\n", ":2: this looks like a row of units or dashes"},
        {"size,rate\n-,-\n64,1\n", ":2: this looks like a row of units"},
        {"n/a,1,2\n64,1,2\n", "neither such a header nor all numbers"},
        {"size,rate\n4\u00A0096,1\n", "leave out any thousands separators"},
        {" \n", ": the file is empty"},
        {"size,rate\n64,1\nsize,rate\n8,1\n", ":3: this is a second header"},
        {"size,rate\n64,1\nExported on Monday\n", ":3: this row has no numbers"},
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
        {"0,1,2,1073741825\n", ":1: size '1073741825' is past"},
        {"# rmaheap trace, format 2\n0,1,2,64\n", ":1: this is trace format 2"},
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
    assert_true(input_read(SAMPLE_TRACE, &input));
    assert_true(input.is_trace);
    assert_int_equal(input.count, 3);
    assert_int_equal(input.entries[0].lower, 9007199254740993);
    free(input.entries);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_histogram),
        cmocka_unit_test(a_fault_gets_its_line_and_cause),
        cmocka_unit_test(format_1_keeps_all_64_bits_of_its_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
