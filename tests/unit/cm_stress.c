/* Every fault and pair of faults, many connections, and random input. */
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "base/util.h"
#include "support/test.h"
#include "unit/cm_rig.h"

/* A whole consumer: it answers, and destroys an id as soon as it is idle. */
static void destroy_when_idle(struct cm_side *side, const struct cm_event *event)
{
    if (cm_id_state(event->id) != CM_IDLE)
        return;
    cm_id_destroy(event->id);
    side->id = NULL;
}

enum closer {
    A_CLOSES = 1,
    B_CLOSES = 2,
    BOTH_CLOSE = 3,
};

struct story {
    enum closer closer;
    bool at_once; /* as soon as that side is established; else when both have come to rest */
    struct cm_id *established[2];
};

static void live(struct cm_side *side, const struct cm_event *event)
{
    struct story *story = side->rig->user;
    unsigned index = side == &side->rig->b;

    if (cm_id_state(event->id) == CM_ESTABLISHED) {
        CHECK(!story->established[index]);
        story->established[index] = event->id;
        if (story->at_once && (story->closer & (1U << index)))
            CHECK_EQ(cm_disconnect(event->id, CM_NO_DATA), CM_OK);
    }
    destroy_when_idle(side, event);
}

static bool agree(const struct cm_id *a, const struct cm_id *b)
{
    struct cm_qp_attrs of_a, of_b;

    return a && b && !cm_qp_attrs(a, CM_QP_RTS, &of_a) && !cm_qp_attrs(b, CM_QP_RTS, &of_b) &&
           cm_id_state(a) == CM_ESTABLISHED && cm_id_state(b) == CM_ESTABLISHED && cm_id_remote(a) == cm_id_local(b) &&
           cm_id_remote(b) == cm_id_local(a) && of_a.send_psn == of_b.receive_psn && of_b.send_psn == of_a.receive_psn;
}

static bool ends_well(struct story story, struct cm_fate first, struct cm_fate second, uint32_t *messages)
{
    struct cm_rig *rig = cm_rig_create(NULL);
    bool well = true;

    rig->user = &story;
    rig->a.answers = rig->b.answers = true;
    rig->a.hook = rig->b.hook = live;
    rig->script[0] = first;
    rig->script[1] = second;
    cm_rig_connect(rig, NULL);
    if (!story.at_once) {
        cm_rig_run(rig, 20000); /* two retries */
        well = agree(story.established[0], story.established[1]);
        for (unsigned i = 0; well && i < 2; i++)
            well = !(story.closer & (1U << i)) || !cm_disconnect(story.established[i], CM_NO_DATA);
    }
    cm_rig_finish(rig);
    cm_id_destroy(rig->service);
    well = well && story.established[0] && !cm_rig_count(&rig->a) && !cm_rig_count(&rig->b) &&
           rig->a.events[CM_EVENT_TIMEWAIT_EXIT] == 1 && rig->b.events[CM_EVENT_TIMEWAIT_EXIT] >= 1 &&
           !rig->a.events[CM_EVENT_DREQ_ERROR] && !rig->b.events[CM_EVENT_DREQ_ERROR];
    *messages = rig->sent.count;
    cm_rig_destroy(rig);
    return well;
}

/* Dropped; or duplicated or delayed by a moment, into timewait, past a retry of either side, or past the end. */
#define FATE_COUNT 11

static struct cm_fate fate_of(uint32_t index)
{
    static const picos_t delays[] = {3 * CM_RIG_LATENCY / 2, PICOS_PER_S, 5 * PICOS_PER_S, 7 * PICOS_PER_S,
                                     21 * PICOS_PER_S};
    uint32_t kind = index % FATE_COUNT;

    return (struct cm_fate){index / FATE_COUNT + 1, kind % 2, kind ? delays[(kind - 1) / 2] : 0};
}

static unsigned try_every_pair(struct story story)
{
    const struct cm_fate none = {0};
    uint32_t clean, after_one, after_two;
    unsigned runs = 0;

    CHECK(ends_well(story, none, none, &clean));
    for (uint32_t i = 0; i < clean * FATE_COUNT; i++) {
        CHECK_MSG(ends_well(story, fate_of(i), none, &after_one), "closer %d, fault %u", story.closer, i);
        for (uint32_t k = fate_of(i).number * FATE_COUNT; k < after_one * FATE_COUNT; k++, runs++)
            CHECK_MSG(ends_well(story, fate_of(i), fate_of(k), &after_two), "closer %d, at once %d, faults %u and %u",
                      story.closer, story.at_once, i, k);
    }
    return runs;
}

TEST(cm_stress, every_fault_and_pair_of_faults_ends_in_agreement_with_nothing_leaked)
{
    for (enum closer closer = A_CLOSES; closer <= BOTH_CLOSE; closer++) {
        /* Five messages make ten pairs, and retries more. */
        CHECK(try_every_pair((struct story){.closer = closer}) >= 10 * FATE_COUNT * FATE_COUNT);
        CHECK(try_every_pair((struct story){.closer = closer, .at_once = true}) >= 10 * FATE_COUNT * FATE_COUNT);
    }
}

TEST(cm_stress, ten_thousand_connections_open_and_close)
{
    enum {
        COUNT = 10000
    };
    struct cm_rig *rig = cm_rig_create(NULL);
    struct cm_id **ids = must_calloc(COUNT, sizeof(struct cm_id *));

    cm_id_destroy(rig->service);
    cm_listen(cm_id_create(rig->b.cm, NULL),
              &(struct cm_listen_params){.service_id = CM_RIG_SERVICE, .backlog = COUNT});
    rig->a.answers = rig->b.answers = true;
    rig->a.hook = rig->b.hook = destroy_when_idle;
    for (uint32_t i = 0; i < COUNT; i++) {
        struct cm_connect_params params = cm_rig_params(i + 2);

        ids[i] = cm_rig_connect(rig, &params);
    }
    cm_rig_finish(rig);
    CHECK_EQ(cm_census(rig->a.cm).remote_qps, COUNT);
    CHECK_EQ(rig->b.events[CM_EVENT_RTU_RECEIVED], COUNT);
    for (uint32_t i = 0; i < COUNT; i++)
        cm_disconnect(ids[i], CM_NO_DATA);
    cm_rig_finish(rig);
    CHECK_EQ(rig->sent.count, 5 * COUNT);
    CHECK_EQ(cm_rig_count(&rig->a) + cm_rig_count(&rig->b), 2);
    free(ids);
    cm_rig_destroy(rig);
}

static void fill(struct rng *rng, uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)rng_next(rng);
}

TEST(cm_stress, any_message_of_any_kind_round_trips)
{
    struct rng rng = rng_stream(1, 0);

    for (unsigned i = 0; i < 2200; i++) {
        uint8_t mad[MAD_SIZE], again[MAD_SIZE];
        struct cm_message message;

        fill(&rng, mad, sizeof mad);
        memcpy(mad, (uint8_t[]){1, 7, 2, 3}, 4);
        memcpy(mad + 16, (uint8_t[]){0, (uint8_t)(0x10 + i % 11)}, 2);
        REQUIRE_EQ(cm_decode(mad, sizeof mad, &message), REASON_NONE);
        cm_encode(&message, again);
        REQUIRE(CHECK_BYTES(again, mad, sizeof mad));
    }
}

/* The ids that each side's consumer holds. A new one takes the place of another. */
#define SLOTS 4

struct chaos {
    struct rng rng;
    struct cm_id *ids[2][SLOTS];
    uint32_t events_seen;
};

static void keep(struct cm_side *side, const struct cm_event *event)
{
    struct chaos *chaos = side->rig->user;
    struct cm_id **slot = &chaos->ids[side == &side->rig->b][rng_below(&chaos->rng, SLOTS)];

    chaos->events_seen |= 1U << event->kind;
    if (!event->listener)
        return;
    cm_id_destroy(*slot);
    *slot = event->id;
}

static void call_at_random(struct rng *rng, struct cm *cm, struct cm_id **slot)
{
    struct cm_connect_params params = cm_rig_params((uint32_t)rng_below(rng, 64));
    struct cm_id *id = *slot;
    uint64_t choice = rng_below(rng, 40);

    params.max_cm_retries = 1;
    cm_confirm_disconnect(id, CM_NO_DATA);
    if (choice < 6) {
        cm_connect(id, &params);
    } else if (choice < 24) {
        cm_accept(id, &params.offer, CM_NO_DATA);
        cm_confirm(id, CM_NO_DATA);
    } else if (choice < 27) {
        cm_ask_for_time(id, 20, choice % 2, CM_NO_DATA);
    } else if (choice < 29) {
        cm_disconnect(id, CM_NO_DATA);
    } else if (choice < 32) {
        cm_propose_path(id, &params.path, CM_NO_DATA);
    } else if (choice < 36) {
        cm_answer_path(id, CM_APR_LOADED, CM_NO_DATA, CM_NO_DATA);
        cm_answer_lookup(id, &(struct cm_lookup_answer){0});
    } else if (choice == 36) {
        cm_look_up(id, &(struct cm_lookup_params){CM_RIG_SERVICE, params.path, 0xffff, 20, 1, CM_NO_DATA});
    } else if (choice == 37) {
        cm_notify_migrated(id);
        cm_notify_established(id);
    } else if (choice == 38) {
        cm_reject(id, CM_REJECT_STALE, CM_NO_DATA, CM_NO_DATA);
    } else {
        cm_id_destroy(id);
        *slot = cm_id_create(cm, NULL);
    }
}

/* A recent message, perhaps of another kind, with a few bytes changed or cut off; or noise. */
static void inject_at_random(struct rng *rng, struct cm_side *side)
{
    const struct cm_rig *rig = side->rig;
    size_t length = rng_chance(rng, 0.1) ? rng_below(rng, MAD_SIZE) + 1 : MAD_SIZE;
    uint8_t mad[MAD_SIZE], *exact = must_calloc(length, 1);

    fill(rng, mad, sizeof mad);
    if (rig->sent.count && rng_chance(rng, 0.9))
        cm_encode(&cm_rig_sent(rig, rig->sent.count - (uint32_t)rng_below(rng, MIN(rig->sent.count, 8)))->message, mad);
    if (rng_chance(rng, 0.4))
        mad[17] = (uint8_t)(0x10 + rng_below(rng, 11));
    for (uint64_t n = rng_below(rng, 4); n; n--)
        fill(rng, mad + rng_below(rng, rng_chance(rng, 0.5) ? 40 : MAD_SIZE), 1);
    memcpy(exact, mad, length);
    cm_rig_inject_bytes(side, exact, length);
    free(exact);
}

static uint32_t run_chaos(uint64_t seed)
{
    struct cm_rig *rig = cm_rig_create(&(struct cm_config){.seed = seed});
    struct chaos chaos = {.rng = rng_stream(seed, 0)};
    struct cm_side *sides[] = {&rig->a, &rig->b};

    rig->user = &chaos;
    rig->a.hook = rig->b.hook = keep;
    for (size_t i = 0; i < 2 * SLOTS; i++)
        chaos.ids[i % 2][i / 2] = cm_id_create(sides[i % 2]->cm, NULL);
    for (unsigned step = 0; step < 4000; step++) {
        uint64_t index = rng_below(&chaos.rng, 2);

        if (rng_chance(&chaos.rng, 0.2))
            inject_at_random(&chaos.rng, sides[index]);
        else
            call_at_random(&chaos.rng, sides[index]->cm, &chaos.ids[index][rng_below(&chaos.rng, SLOTS)]);
        cm_rig_run(rig, rng_chance(&chaos.rng, 0.02) ? 9000 : 0);
    }
    cm_id_destroy(rig->service);
    for (size_t i = 0; i < 2 * SLOTS; i++)
        cm_id_destroy(chaos.ids[i % 2][i / 2]);
    cm_rig_finish(rig);
    CHECK_MSG(!cm_rig_count(&rig->a) && !cm_rig_count(&rig->b), "seed %llu leaks", (unsigned long long)seed);
    cm_rig_destroy(rig);
    return chaos.events_seen;
}

TEST(cm_stress, random_calls_and_mutated_mads_reach_every_event_and_leak_nothing)
{
    uint32_t events_seen = 0;

    for (uint64_t seed = 0; seed < 25; seed++)
        events_seen |= run_chaos(seed);
    CHECK_EQ(events_seen, (1U << CM_EVENT_COUNT) - 1);
}
