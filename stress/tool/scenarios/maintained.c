/* Only rmh_maintain grows and trims, while requests go on. */
#include "../clock.h"
#include "../shelf.h"
#include "../subject.h"

enum {
    MAX_IDLE_POLLS = 2000
};

static void configure(round_t *round, uint64_t *random)
{
    round->takes_events = true;
    round->max_size = KIB << random_below(random, 9);
    round->config.flags = RMH_MAINTAINED | (random_below(random, 2) ? RMH_NO_MEMBARRIER : 0);
    round->config.max_pool_bytes = MIB << random_below(random, 3);
    round->config.spare_bytes = MIB * random_below(random, 3);
    round->config.idle_ms = 1 + random_below(random, 3);
}

static void maintain(worker_t *worker)
{
    rmh_status_t status = rmh_maintain(worker->round->heap);
    if (status != RMH_OK) {
        book_refusal(worker, status, worker->round->max_size, 0);
    }
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        if (worker->index % 8 == 0) {
            maintain(worker);
        }
        ledger_forbid_pool_changes(true);
        shelf_churn(worker, shelf_of(worker), 32);
        if (random_below(&worker->random, 64) == 0) {
            shelf_empty(worker, shelf_of(worker));
        }
        ledger_forbid_pool_changes(false);
    }
}

static void check_idle_trim(worker_t *worker)
{
    const rmh_config_t *config = &worker->subject->config;
    const ledger_t *ledger = &worker->subject->ledger;
    if (config->spare_bytes && !config->max_pool_bytes) {
        return; /* one pool of any size may hold the spare bytes */
    }
    size_t most = config->spare_bytes ? config->spare_bytes + config->max_pool_bytes : 0;
    maintain(worker);
    for (unsigned polls = 0; ledger->bytes > most; polls++) {
        if (polls == MAX_IDLE_POLLS) {
            fault("an idle heap keeps %zu bytes registered", (size_t)ledger->bytes);
        }
        sleep_seconds(0.001);
        maintain(worker);
    }
    if (ledger->bytes < config->spare_bytes) {
        fault("an idle heap has only %zu of its %zu spare bytes", (size_t)ledger->bytes,
              config->spare_bytes);
    }
}

static void check_growth_on_demand(worker_t *worker)
{
    size_t size = random_size(worker);
    held_t held;
    if (checked_alloc(worker, size, 0, 0, &held) == RMH_ERR_AGAIN &&
        !worker->subject->config.max_bytes) {
        maintain(worker);
        expect_status("an alloc after rmh_maintain", checked_alloc(worker, size, 0, 0, &held),
                      RMH_OK);
    }
    checked_free(worker, &held);
}

static void teardown(worker_t *worker)
{
    shelves_teardown(worker);
    check_idle_trim(worker);
    check_growth_on_demand(worker);
}

static const scenario_t SCENARIO = {
    .name = "maintained",
    .summary = "Only rmh_maintain grows and trims, while requests go on",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
