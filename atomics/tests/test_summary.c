/* The summary against an array of offers. Its callbacks let a test step into a search. */

#include "atomics/bits.h"
#include "atomics/summary.h"
#include "support/check.h"
#include "support/random.h"

/* Around the edges of each level. */
static const size_t GROUP_COUNTS[] = {1, 2, 16, 17, 256, 257};

enum {
    GROUPS_MAX = 257,
    OFFER_MAX = 20
};

struct model {
    struct summary_query query;
    struct summary summary;
    unsigned offers[GROUPS_MAX];
    size_t visits;
    void (*after_measuring)(struct model *model, size_t group); /* runs once */
};

static size_t find(struct summary_query *query, size_t group)
{
    struct model *model = (struct model *)query;
    model->visits++;
    return model->offers[group] >= query->need ? group : NOT_FOUND;
}

static unsigned measure(struct summary_query *query, size_t group)
{
    struct model *model = (struct model *)query;
    unsigned offer = model->offers[group];
    void (*interrupt)(struct model *, size_t) = model->after_measuring;
    model->after_measuring = NULL;
    if (interrupt) {
        interrupt(model, group);
    }
    return offer;
}

static struct model open_model(size_t groups)
{
    struct model model = {.query = {0, find, measure}};
    size_t bits = groups * GROUP_BITS;
    summary_init(&model.summary, bits, test_calloc(summary_words(bits), sizeof(atom_u64)));
    return model;
}

static void set_offer(struct model *model, size_t group, unsigned offer)
{
    model->offers[group] = offer;
    summary_raise(&model->summary, group, offer);
}

static size_t search(struct model *model, unsigned need)
{
    model->query.need = need;
    model->visits = 0;
    return summary_search(&model->summary, &model->query);
}

static void churn(random_t *random, size_t groups)
{
    struct model model = open_model(groups);
    for (int step = 0; step < 1000; step++) {
        set_offer(&model, random_below(random, groups), (unsigned)random_below(random, OFFER_MAX));
        unsigned need = 1 + (unsigned)random_below(random, OFFER_MAX);
        size_t found = search(&model, need);
        size_t first = NOT_FOUND;
        for (size_t group = groups; group-- > 0;) {
            first = model.offers[group] >= need ? group : first;
            assert_true(summary_reach(&model.summary, group) >= model.offers[group]);
        }
        assert_int_equal(found, first);
        if (found != NOT_FOUND) {
            model.offers[found] -= need;
        }
    }
    test_free(model.summary.nodes);
}

static void search_finds_the_first_group_that_offers_enough(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    for (size_t index = 0; index < COUNT_OF(GROUP_COUNTS); index++) {
        churn(&random, GROUP_COUNTS[index]);
    }
}

static void failed_search_spares_the_next_one_its_visits(void **state)
{
    (void)state;
    struct model model = open_model(GROUPS_MAX);
    for (size_t group = 0; group < GROUPS_MAX; group++) {
        set_offer(&model, group, SUMMARY_MAX);
        model.offers[group] = 3;
    }
    assert_int_equal(search(&model, 4), NOT_FOUND);
    assert_int_equal(model.visits, GROUPS_MAX);
    assert_int_equal(summary_bound(&model.summary), 3);
    assert_int_equal(search(&model, 4), NOT_FOUND);
    assert_int_equal(model.visits, 0);
    test_free(model.summary.nodes);
}

static void offer_again(struct model *model, size_t group)
{
    set_offer(model, group, 5);
}

static void raise_during_a_lowering_is_not_lost(void **state)
{
    (void)state;
    for (size_t index = 0; index < COUNT_OF(GROUP_COUNTS); index++) {
        struct model model = open_model(GROUP_COUNTS[index]);
        size_t last = GROUP_COUNTS[index] - 1;
        set_offer(&model, last, 5);
        model.offers[last] = 0;
        model.after_measuring = offer_again;
        assert_int_equal(search(&model, 5), NOT_FOUND);
        assert_int_equal(search(&model, 5), last);
        test_free(model.summary.nodes);
    }
}

static void raise_goes_on_past_a_node_that_is_high_enough(void **state)
{
    (void)state;
    struct model model = open_model(GROUPS_MAX);
    /* As left by a thread that froze after raising the group's own node. */
    atom_store(&model.summary.nodes[model.summary.first_group + 100], 5, SEQ_CST);
    set_offer(&model, 100, 5);
    assert_int_equal(search(&model, 5), 100);
    test_free(model.summary.nodes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(search_finds_the_first_group_that_offers_enough),
        cmocka_unit_test(failed_search_spares_the_next_one_its_visits),
        cmocka_unit_test(raise_during_a_lowering_is_not_lost),
        cmocka_unit_test(raise_goes_on_past_a_node_that_is_high_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
