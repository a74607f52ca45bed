/* A PCI server and its client in one thread: the server runs whenever the client waits. */
#pragma once

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "pci/server.h"
#include "pci_client.h"
#include "rig.h"

struct bench {
    struct world *world;
    struct loop *loop;
    struct pci_server *server;
    struct pci_client client;
    struct listener listener;
    unsigned mistakes, descriptors_before;
    enum reason last_mistake;
};

static inline unsigned open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    unsigned count = 0;

    if (!CHECK(folder))
        return 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static inline void bench_turn(void *context)
{
    struct sched *sched = &((struct bench *)context)->world->sched;

    sched_run(sched, sched->now + 250 * PICOS_PER_US);
}

static inline void bench_count_mistake(struct listener *listener, const struct event *event)
{
    struct bench *bench = CONTAINER_OF(listener, struct bench, listener);

    bench->mistakes++;
    bench->last_mistake = event->reason;
}

/* It listens at "nic" in the test's folder, and has no client yet. */
static inline struct bench *bench_listen(struct pci_options options)
{
    const struct rig_options defaults = rig_defaults();
    struct bench *bench = must_calloc(1, sizeof *bench);
    char error[256] = "";

    options.path = test_temp_path("nic");
    bench->descriptors_before = open_descriptors();
    bench->world = world_create(&(struct world_config){defaults.fabric, &defaults.node, 1});
    bench->listener = (struct listener){.notify = bench_count_mistake, .kinds = EVENT_BIT(EVENT_HOST_MISTAKE)};
    observer_add(&bench->world->observer, &bench->listener);
    bench->loop = loop_create(&bench->world->sched);
    bench->server = pci_server_create(&options, bench->world->hosts[0], bench->loop, error, sizeof error);
    CHECK_STR(error, "");
    bench->client = (struct pci_client){.socket = -1, .qtest = -1, .run_server = bench_turn, .context = bench};
    client_open(&bench->client);
    return bench;
}

static inline struct pci_client *bench_connect(struct bench *bench, enum pci_transport transport)
{
    bench->client.proxy = transport == PCI_PROXY;
    bench->client.socket = client_connect(test_temp_path("nic"));
    if (bench->client.proxy)
        bench->client.qtest = client_connect(test_temp_path("nic.qtest"));
    return &bench->client;
}

static inline struct bench *bench_create(enum pci_transport transport)
{
    struct bench *bench = bench_listen((struct pci_options){.transport = transport});

    bench_connect(bench, transport);
    return bench;
}

static inline void bench_hang_up(int *socket)
{
    close(*socket);
    *socket = -1;
}

static inline enum pci_state bench_await_end(struct bench *bench)
{
    for (unsigned turn = 0; turn < 20000 && pci_server_state(bench->server) <= PCI_SERVING; turn++)
        bench_turn(bench);
    return pci_server_state(bench->server);
}

static inline void bench_destroy(struct bench *bench)
{
    client_close(&bench->client);
    pci_server_destroy(bench->server);
    loop_destroy(bench->loop);
    world_destroy(bench->world);
    CHECK_EQ(open_descriptors(), bench->descriptors_before);
    CHECK(!test_file_exists(test_temp_path("nic")) && !test_file_exists(test_temp_path("nic.qtest")));
    free(bench);
}

/* Destroys the bench. */
static inline void bench_expect_error(struct bench *bench, const char *words)
{
    CHECK_EQ(bench_await_end(bench), PCI_BROKEN);
    CHECK_CONTAINS(pci_server_error(bench->server), words);
    bench_destroy(bench);
}
