/* Seeded storms of half-plausible commands. None may crash, leak, or be blamed on the driver. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/rng.h"
#include "uverbs_fixture.h"
#include "verbs/qedr/qedr.h"
#include "verbs/rxe/rxe.h"

#define COMMANDS     20000
#define LAST_COMMAND IB_USER_VERBS_CMD_OPEN_QP
#define ARENA_BYTES  ((size_t)1 << 20)
#define MOST_WORDS   48

struct storm {
    struct rng rng;
    uint8_t *arena;
    uint64_t succeeded; /* a bit for each command's number */
};

static uint32_t below(struct storm *storm, uint32_t limit)
{
    return (uint32_t)rng_below(&storm->rng, limit);
}

/* The only pointers that lead anywhere are into the arena: the program is this process. */
static uint64_t some_pair(struct storm *storm)
{
    const uint64_t low = below(storm, 3) ? below(storm, 5) : 0, high = below(storm, 2) ? below(storm, 5) : 0;

    switch (below(storm, 16)) {
    case 0:
        return rng_next(&storm->rng) | BIT(63);
    case 1:
        return (uint64_t)UINT32_MAX << 32 | low;
    case 2:
    case 3:
        return high << 56 | UINT32_MAX;
    case 4:
    case 5:
        return (uintptr_t)storm->arena + UINT64_C(4096) * below(storm, 64);
    case 6:
        return UINT64_C(4096) << below(storm, 3);
    case 7:
    case 8:
        return (uint64_t)below(storm, 11) << 40 | low; /* a QP's type */
    default:
        return high << 32 | low;
    }
}

static void send_one(struct storm *storm, struct user *user, uint32_t number, bool extended)
{
    uint64_t words[MOST_WORDS];
    uint16_t count = (uint16_t)(below(storm, 4) ? 24 : 3 + below(storm, MOST_WORDS - 3));
    struct ib_uverbs_cmd_hdr header = {number, (uint16_t)(2 * count), 128};

    for (size_t i = 0; i < MOST_WORDS; i++)
        words[i] = some_pair(storm);
    if (number != IB_USER_VERBS_CMD_DEALLOC_PD && below(storm, 8))
        words[1] = (uintptr_t)storm->arena;
    if (extended) {
        header = (struct ib_uverbs_cmd_hdr){number | IB_USER_VERBS_CMD_FLAG_EXTENDED,
                                            (uint16_t)below(storm, count - 2U), (uint16_t)below(storm, 48)};
        words[2] = (uint64_t)below(storm, 9) << 16 | (count - 3U - header.in_words);
    }
    if (!below(storm, 16))
        header.out_words = (uint16_t)below(storm, 12);
    memcpy(words, &header, sizeof header);

    const int error = user_write(user, words, below(storm, 32) ? count * sizeof *words : below(storm, sizeof words));

    CHECK_RANGE(error, -200, 0);
    if (error)
        return;
    storm->succeeded |= BIT(number);
    if (number == IB_USER_VERBS_CMD_GET_CONTEXT || number == IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL) {
        int fd = -1;

        CHECK(process_read(user->bench->process, words[1], &fd, sizeof fd));
        close(fd);
    }
}

static unsigned blow(struct bench *bench, uint64_t seed)
{
    struct storm storm = {.arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    struct user users[] = {user_open_file(bench), user_open_file(bench)};

    storm.rng = rng_stream(seed, 0);
    for (unsigned i = 0; i < COMMANDS; i++) {
        struct user *user = &users[below(&storm, 2)];

        if (!below(&storm, 2000)) {
            user_close(user);
            *user = user_open_file(bench);
        }
        send_one(&storm, user, below(&storm, LAST_COMMAND + 2), !below(&storm, 8));
    }
    user_close(&users[0]);
    user_close(&users[1]);
    munmap(storm.arena, ARENA_BYTES);
    return (unsigned)__builtin_popcountll(storm.succeeded);
}

TEST(uverbs_storm, plain)
{
    struct bench bench;

    bench_open(&bench, &plain_provider, NULL);
    CHECK_RANGE(blow(&bench, 1), 14, LAST_COMMAND);
    bench_close(&bench);
}

TEST(uverbs_storm, qedr)
{
    struct bench bench;

    bench_open(&bench, &qedr_provider, NULL);
    CHECK_RANGE(blow(&bench, 2), 6, LAST_COMMAND);
    bench_close(&bench);
}

static void *rxe_of(struct world *world)
{
    return rxe_create(&world->sched);
}

TEST(uverbs_storm, rxe)
{
    struct bench bench;

    bench_open(&bench, &rxe_provider, rxe_of);
    CHECK_RANGE(blow(&bench, 3), 14, LAST_COMMAND);
    rxe_destroy(bench.provider_context);
    bench_close(&bench);
}
