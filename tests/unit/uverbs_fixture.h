/* uverbs files on host a of a rig, with this process as the program and commands built by hand. */
#pragma once

#include "check/leaks.h"
#include "rig.h"
#include "verbs/uverbs/provider.h"

#define NO_HANDLE UINT32_MAX

struct bench {
    struct rig rig;
    struct leaks *leaks;
    struct process *process;
    void *provider_context;
    struct uverbs_device *device;
};

struct user {
    struct bench *bench;
    struct device_file *file;
    int async_fd; /* non-blocking */
    uint32_t pd, cq;
};

/* Keeps the driver's own rings, so that a test can post through uverbs_find_qp(). */
extern const struct uverbs_provider plain_provider;

/* The provider's context is `make_context(world)`, or NULL without that function. */
void bench_open(struct bench *bench, const struct uverbs_provider *provider, void *(*make_context)(struct world *));

/* Fails the test if the files have left anything in the device. */
void bench_close(struct bench *bench);
uint64_t bench_objects(const struct bench *bench);

/* With no context yet. */
struct user user_open_file(struct bench *bench);

/* With a context, a PD and a CQ. */
struct user user_open(struct bench *bench);
void user_close(struct user *user);

int user_write(struct user *user, const void *bytes, size_t length);

/* A plain command. If there is a reply, the request's first word is made to point to it. */
int user_command(struct user *user, uint32_t number, const void *request, size_t length, void *reply, size_t room);

#define ASK(user, NAME, name, reply, ...)                                                                              \
    user_command((user), IB_USER_VERBS_CMD_##NAME, &(struct ib_uverbs_##name){__VA_ARGS__},                            \
                 sizeof(struct ib_uverbs_##name), (reply), sizeof *(reply))
#define TELL(user, NAME, name, ...)                                                                                    \
    user_command((user), IB_USER_VERBS_CMD_##NAME, &(struct ib_uverbs_##name){__VA_ARGS__},                            \
                 sizeof(struct ib_uverbs_##name), NULL, 0)

/* Each must succeed. */
int user_channel(struct user *user); /* non-blocking */
uint32_t user_cq(struct user *user, int channel, uint64_t user_handle);
struct ib_uverbs_create_qp_resp user_qp(struct user *user, enum rnicsim_qp_type type, uint64_t user_handle);

/* Takes a reliable QP to RTR, and the rig's QP at b to RTS, each leading to the other. */
void user_connect(struct user *user, const struct ib_uverbs_create_qp_resp *qp);
