/* The rdma_cm file on two hosts, given hand-built commands by this process. A step that goes wrong fails the test. */
#pragma once

#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <rnicsim/cm.h>

#include "rig.h"
#include "verbs/ucma/ucma.h"

#define UCMA_TEST_PORT 7174
#define CLIENT_QPN     0x111
#define SERVER_QPN     0x222

/* librdmacm's numbers. */
enum {
    ADDR_RESOLVED,
    ADDR_ERROR,
    ROUTE_RESOLVED,
    CONNECT_REQUEST = 4,
    CONNECT_RESPONSE,
    UNREACHABLE = 7,
    REJECTED,
    ESTABLISHED,
    DISCONNECTED,
    MULTICAST_JOIN = 12,
    TIMEWAIT_EXIT = 15,
};

struct ucma_rig {
    struct rig rig;
    struct verbs_device devices[2];
    struct ucma *ucma;
    struct process *process;
    struct device_file *client, *server; /* set one to NULL after releasing it */
};

struct handle {
    struct ucma_rig *rig;
    struct device_file *file;
    uint32_t id;
};

void ucma_rig_open(struct ucma_rig *rig, enum link_layer link_layer, bool programs_can_be_late);

/* Checks that no id is left on either host. */
void ucma_rig_close(struct ucma_rig *rig);

int ucma_write(struct ucma_rig *rig, struct device_file *file, const void *bytes, size_t length);
int ucma_ask(struct handle at, uint32_t command, const void *in, size_t in_size, size_t out_size);

/* The fields of `struct rdma_ucm_TYPE` follow; `id` is filled in. */
#define ASK(at, command, type, out_size, ...)                                                                          \
    ucma_ask((at), RDMA_USER_CM_CMD_##command, &(struct rdma_ucm_##type){.id = (at).id, __VA_ARGS__},                  \
             sizeof(struct rdma_ucm_##type), (out_size))

struct sockaddr_in6 socket_address(const char *ip, uint16_t port);

/* As "192.0.2.1". */
const char *ip_text(const struct sockaddr_in6 *address, char text[INET6_ADDRSTRLEN]);

struct handle new_id(struct ucma_rig *rig, struct device_file *file, uint16_t space, uint8_t qp_type);
uint32_t destroy_id(struct handle at); /* gives the number of events read */
int bind_id(struct handle at, const char *ip, uint16_t port);
int resolve_id(struct handle at, const char *from, const char *to); /* `from` may be NULL */
int set_id_option(struct handle at, uint32_t name, int value);
struct rdma_ucm_query_route_resp route_of(struct handle at);
struct ib_uverbs_qp_attr attributes_of(struct handle at, uint32_t state);

/* On the server's file, at UCMA_TEST_PORT. */
struct handle listening_id(struct ucma_rig *rig, uint16_t space, const char *ip, uint32_t backlog);

/* Resolves address and route. */
void aim_id(struct handle at, const char *from, const char *to);

/* On the client's file, with its request sent. */
struct handle connecting_id(struct ucma_rig *rig, uint16_t space, const char *ip);

/* Lets time pass, with the connection managers' work. */
void ucma_pass(struct ucma_rig *rig, picos_t time);

int take_event(struct handle at, struct rdma_ucm_event_resp *event);

/* The file's next event after a millisecond, which must be of this type. */
struct rdma_ucm_event_resp expect_event(struct handle at, uint32_t type);
bool has_no_event(struct handle at);

struct handle take_request(struct handle listener);
int accept_request(struct handle at);
int disconnect_id(struct handle at);

/* Accepts, confirms, and takes the events of both ends. Gives the passive id. */
struct handle establish(struct handle listener, struct handle active);
