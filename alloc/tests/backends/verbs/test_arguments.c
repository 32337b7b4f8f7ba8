/* Bad arguments are refused, with the remedy, before any device is asked. */
#include "support/check.h"

#include <infiniband/verbs.h>
#include <rmaheap_verbs.h>

static void assert_registration_refused(struct ibv_pd *pd, unsigned access, const char *remedy)
{
    rmh_registration_t registration = {.kind = RMH_KIND_USER};
    assert_status(rmh_verbs_registration(pd, access, &registration), RMH_ERR_INVALID);
    assert_error_mentions(remedy);
    assert_int_equal(registration.kind, 0);
}

static void assert_table_refused(struct ibv_qp *qp, const char *remedy)
{
    rmh_remote_t *remote = (void *)&remote;
    assert_status(rmh_verbs_remote_create(qp, 0, 0, &remote), RMH_ERR_INVALID);
    assert_error_mentions(remedy);
    assert_null(remote);
}

static void null_arguments_are_named(void **state)
{
    (void)state;
    assert_registration_refused(NULL, 0, "pd is NULL");
    assert_status(rmh_verbs_registration(&(struct ibv_pd){0}, 0, NULL), RMH_ERR_INVALID);
    assert_error_mentions("registration is NULL");
    assert_table_refused(NULL, "qp is NULL");
    assert_status(rmh_verbs_remote_create(&(struct ibv_qp){0}, 0, 0, NULL), RMH_ERR_INVALID);
    assert_error_mentions("remote is NULL");
}

static void access_flags_are_checked(void **state)
{
    (void)state;
    struct ibv_pd pd = {0};
    assert_registration_refused(&pd, 1U << 15, "unknown bit");
    assert_registration_refused(&pd, 1U << 31, "unknown bit");
    assert_registration_refused(&pd, IBV_ACCESS_REMOTE_WRITE, "add IBV_ACCESS_LOCAL_WRITE");
    assert_registration_refused(&pd, IBV_ACCESS_REMOTE_ATOMIC, "add IBV_ACCESS_LOCAL_WRITE");
    assert_registration_refused(&pd, IBV_ACCESS_HUGETLB, "RMH_PLACE_HUGE");
}

static void only_a_reliable_connection_will_do(void **state)
{
    (void)state;
    const enum ibv_qp_type others[] = {IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_DRIVER};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_table_refused(&(struct ibv_qp){.qp_type = others[i]}, "create it as IBV_QPT_RC");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_arguments_are_named),
        cmocka_unit_test(access_flags_are_checked),
        cmocka_unit_test(only_a_reliable_connection_will_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
