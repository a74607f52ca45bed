/* The keys of the steps. */
#include "driver/driver.h"
#include "scenario/draft.h"
#include "scenario/key_rows.h"

/* clang-format off */

#define STEP(member) FIELD(struct step_draft, step.member)
#define CONTROL(member) FIELD(struct step_draft, control.member)
#define ATTR(member) CONTROL(attr.member)
#define OBJECT(text) STRUCTURE("the name of " text)
#define OP(name)     BIT(SCENARIO_OP_##name)
#define OUTBOUND     (OP(WRITE) | OP(SEND))
#define SIZED        (OUTBOUND | OP(READ) | OP(RECV))
#define ONE_SIDED    (OP(WRITE) | OP(READ) | OP(FETCH_ADD) | OP(CMP_SWAP))
#define SEND_QUEUE   (ONE_SIDED | OP(SEND))
#define POSTING      (SEND_QUEUE | OP(RECV))
#define KEY_WORK     (OP(FAST_REGISTER) | OP(INVALIDATE) | OP(BIND))
#define CREATING     (OP(CREATE_CQ) | OP(CREATE_SRQ) | OP(CREATE_MR) | OP(CREATE_MW) | OP(CREATE_QP))
#define ANY_OBJECT   (OP(QUERY) | OP(DESTROY))
#define EVENTS       (OP(EXPECT_EVENT) | OP(EXPECT_NO_EVENT))
#define ON_AN_END    (OP(MODIFY_QP) | ANY_OBJECT | EVENTS)
#define QP_ATTRS     (OP(MODIFY_QP) | OP(CONNECT_QPS))
#define ACCESS       .type = KEY_CHOICES, .words = access_words
#define STATE        .type = KEY_CHOICE, .words = state_words
#define ALL_ACCESS   "all but `zero_based`"

static const struct variant step_variants[] = {
    [SCENARIO_OP_WRITE]     = {"write",     .help = "Posts RDMA WRITEs."},
    [SCENARIO_OP_SEND]      = {"send",      .help = "Posts SENDs."},
    [SCENARIO_OP_READ]      = {"read",      .help = "Posts RDMA READs."},
    [SCENARIO_OP_FETCH_ADD] = {"fetch_add", .help = "Posts atomic adds to the connection's `atomic_word`."},
    [SCENARIO_OP_CMP_SWAP]  = {"cmp_swap",  .help = "Posts atomic compare-and-swaps on the same word."},
    [SCENARIO_OP_RECV]      = {"recv",      .help = "Posts receive requests."},
    [SCENARIO_OP_WAIT]      = {"wait",      .help = "Holds back the later steps: `wait: all` or `wait: 10us`.",
                               .bare = true},
    [SCENARIO_OP_FAST_REGISTER]   = {"fast_register", .help = "Posts the registration of a fast region under a new key."},
    [SCENARIO_OP_INVALIDATE]      = {"invalidate", .help = "Posts the invalidation of a fast region's or a window's key."},
    [SCENARIO_OP_BIND]            = {"bind", .help = "Posts the bind of a window to a region, under a new key."},
    [SCENARIO_OP_CREATE_CQ]       = {"create_cq", .help = "Creates a completion queue."},
    [SCENARIO_OP_CREATE_SRQ]      = {"create_srq", .help = "Creates a shared receive queue."},
    [SCENARIO_OP_CREATE_MR]       = {"create_mr", .help = "Allocates a buffer, and a memory region for it."},
    [SCENARIO_OP_CREATE_MW]       = {"create_mw", .help = "Creates a memory window of type 2."},
    [SCENARIO_OP_CREATE_QP]       = {"create_qp", .help = "Creates an RC QP, in RESET."},
    [SCENARIO_OP_RESIZE_CQ]       = {"resize_cq", .help = "Moves a CQ to a ring of another size."},
    [SCENARIO_OP_MODIFY_SRQ]      = {"modify_srq", .help = "Sets an SRQ's limit."},
    [SCENARIO_OP_MODIFY_QP]       = {"modify_qp", .help = "Sets the attributes that are written, and those that the "
                                                          "move to `state` requires."},
    [SCENARIO_OP_CONNECT_QPS]     = {"connect_qps", .help = "Takes two QPs from RESET to RTS, as each other's peers."},
    [SCENARIO_OP_QUERY]           = {"query", .help = "Reports an object's ids, state and attributes."},
    [SCENARIO_OP_DESTROY]         = {"destroy", .help = "Destroys an object, or one end of a connection."},
    [SCENARIO_OP_ARM]             = {"arm", .help = "Asks a CQ for one completion event."},
    [SCENARIO_OP_POLL]            = {"poll", .help = "Takes completions from a CQ, waiting for them if need be."},
    [SCENARIO_OP_EXPECT_EVENT]    = {"expect_event", .help = "Takes one event, waiting for it if need be."},
    [SCENARIO_OP_EXPECT_NO_EVENT] = {"expect_no_event", .help = "Fails if such an event is pending or comes in time."},
    [SCENARIO_OP_INJECT]           = {"inject", .help = "Sends a hand-written packet, as if from one end of a connection.",
                                      .own_keys = &packet_keys},
    [SCENARIO_OP_EXPECT_PACKET]    = {"expect_packet", .help = "Waits for the next packet that an end sends, and "
                                      "compares it.", .own_keys = &packet_keys},
    [SCENARIO_OP_EXPECT_NO_PACKET] = {"expect_no_packet", .help = "Fails if an end sends a packet in time.",
                                      .own_keys = &packet_keys},
};

static const struct key step_rows[] = {
    {"conn", STEP(conn), .type = KEY_CONNECTION, .only = POSTING | ON_AN_END, .implied = "the only one",
     .help = "The connection, unless the step names an object. An event step has no default."},
    {"from", STEP(host), .type = KEY_HOST, .only = SEND_QUEUE, .implied = "the connection's `from`",
     .help = "The end that posts."},
    {"at", STEP(host), .type = KEY_HOST, .only = OP(RECV), .implied = "the connection's `to`",
     .help = "The end that posts."},
    {"size", STEP(size), SIZE(0, DRIVER_MAX_MESSAGE), .flags = KEY_REQUIRED, .only = SIZED,
     .help = "The length of each message."},
    {"count", STEP(count), COUNT(1, MAX_REQUESTS), .only = POSTING, .fallback = "1",
     .help = "How many requests to post."},
    {"depth", STEP(depth), COUNT(1, MAX_QUEUE_DEPTH), .only = SEND_QUEUE, .fallback = "16",
     .help = "How many of them may be outstanding at once."},
    {"imm", STEP(imm), COUNT(0, UINT32_MAX), .flags = KEY_OPTIONAL, .only = OUTBOUND, .implied = "none",
     .help = "Immediate data. A WRITE with it consumes a receive request."},
    {"inline", STEP(is_inline), FLAG, .only = OUTBOUND,
     .help = "Copies the payload into the work request. It may be 256 bytes at most."},
    {"sges", STEP(sges), COUNT(1, DRIVER_MAX_SGES), .only = SIZED, .fallback = "1",
     .help = "Splits the buffer into this many scatter-gather entries."},
    {"offset", STEP(offset), SIZE(0, 4095), .only = POSTING | OP(BIND), .fallback = "0",
     .help = "Starts the buffers this far past a page boundary, or this far into a named region or window."},
    {"signal_every", STEP(signal_every), COUNT(1, MAX_QUEUE_DEPTH), .only = SEND_QUEUE, .fallback = "1",
     .help = "Asks for a completion on every Nth request and on the last. It may not exceed `depth`."},
    {"fence", STEP(fence), FLAG, .only = SEND_QUEUE, .help = "Each request waits for earlier READs and atomics."},
    {"solicited", STEP(solicited), FLAG, .only = OUTBOUND, .help = "Sets the solicited-event bit."},
    {"rkey", STEP(rkey), COUNT(0, UINT32_MAX), .flags = KEY_OPTIONAL, .only = ONE_SIDED, .implied = "the right one",
     .help = "Uses this remote key, to provoke an access error."},
    {"lkey", STEP(lkey), COUNT(0, UINT32_MAX), .flags = KEY_OPTIONAL, .only = SEND_QUEUE, .implied = "the right one",
     .help = "Uses this local key, to provoke a protection error."},
    {"qkey", STEP(qkey), COUNT(0, UINT32_MAX), .flags = KEY_OPTIONAL, .only = OP(SEND), .implied = "the connection's",
     .help = "On UD: sends this Q_Key. One with its high bit set stands for the QP's own."},
    {"invalidate", OBJECT("a region or a window"), .only = OP(SEND),
     .help = "On a named QP: makes it a SEND with invalidate, of the object's latest key."},
    {"add", STEP(add), COUNT(0, UINT64_MAX), .only = OP(FETCH_ADD), .fallback = "1", .help = "What to add."},
    {"compare", STEP(compare), COUNT(0, UINT64_MAX), .flags = KEY_REQUIRED, .only = OP(CMP_SWAP),
     .help = "The word changes only if it equals this."},
    {"swap", STEP(swap), COUNT(0, UINT64_MAX), .flags = KEY_REQUIRED, .only = OP(CMP_SWAP),
     .help = "What the word becomes."},
    {"status", STEP(statuses), .type = KEY_STATUSES, .only = POSTING | OP(POLL), .fallback = "SUCCESS",
     .help = "What each completion may say. Any other status fails the run."},
    {"wait", STEP(wait), TIME(0, MAX_WAIT), .flags = KEY_OR_ALL, .only = OP(WAIT), .fallback = "all",
     .help = "`all` waits for every earlier request to complete, and is implied at the end."},

    {"name", FIELD(struct step_draft, name), .type = KEY_NAME, .flags = KEY_REQUIRED, .only = CREATING,
     .help = "What later steps call the object."},
    {"at", STEP(host), .type = KEY_HOST, .only = CREATING | ON_AN_END,
     .implied = "the named object's host, the connection's `from`, or the first host", .help = "The host that acts."},
    {"result", CONTROL(result), .type = KEY_CHOICE, .words = result_words, .fallback = "SUCCESS",
     .only = POSTING | KEY_WORK | CREATING | QP_ATTRS | ANY_OBJECT | OP(RESIZE_CQ) | OP(MODIFY_SRQ),
     .help = "What the verb must return. A post takes it only with `qp` or `srq`."},
    {"qp", OBJECT("a QP"), .only = POSTING | KEY_WORK | ON_AN_END | OP(CONNECT_QPS),
     .help = "The QP to act on. What is posted on it completes only through `poll`."},
    {"cq", OBJECT("a CQ"), .only = OP(RESIZE_CQ) | OP(ARM) | OP(POLL) | ANY_OBJECT | EVENTS, .help = "The CQ to act on."},
    {"cq", OBJECT("a CQ"), .flags = KEY_REQUIRED, .only = OP(CREATE_QP), .help = "Where its completions go."},
    {"recv_cq", OBJECT("a CQ"), .only = OP(CREATE_QP), .implied = "`cq`", .help = "Where those of receives go."},
    {"srq", OBJECT("an SRQ"), .only = OP(RECV) | OP(CREATE_QP) | OP(MODIFY_SRQ) | ANY_OBJECT | EVENTS,
     .help = "The SRQ to act on, or from which a new QP takes its receives."},
    {"mr", OBJECT("a region"), .only = POSTING | OP(INVALIDATE) | ANY_OBJECT,
     .help = "The region to act on, or that holds a request's local buffer."},
    {"mr", OBJECT("a region"), .flags = KEY_REQUIRED, .only = OP(FAST_REGISTER) | OP(BIND),
     .help = "The region to register, or to bind to."},
    {"mw", OBJECT("a window"), .only = OP(INVALIDATE) | ANY_OBJECT, .help = "The window to act on."},
    {"mw", OBJECT("a window"), .flags = KEY_REQUIRED, .only = OP(BIND), .help = "The window to bind."},
    {"remote", OBJECT("a region or a window"), .only = ONE_SIDED, .implied = "a buffer that allows everything",
     .help = "The target of a request on a named QP, with its latest key."},
    {"wr_id", CONTROL(wr_id), COUNT(0, UINT64_MAX), .only = POSTING | KEY_WORK, .fallback = "0",
     .help = "That of the step's first request on a named queue. The others count up from it."},

    {"entries", CONTROL(entries), COUNT(0, UINT32_MAX), .only = OP(CREATE_CQ) | OP(CREATE_SRQ) | OP(CREATE_QP),
     .fallback = "256", .help = "What must fit in the CQ, the SRQ or the QP's send queue."},
    {"entries", CONTROL(entries), COUNT(0, UINT32_MAX), .flags = KEY_REQUIRED, .only = OP(RESIZE_CQ),
     .help = "What must fit from now on."},
    {"recv_entries", CONTROL(recv_entries), COUNT(0, UINT32_MAX), .only = OP(CREATE_QP), .fallback = "256",
     .help = "What must fit in the receive queue."},
    {"exact", CONTROL(exact), FLAG, .only = OP(CREATE_CQ),
     .help = "The CQ holds exactly `entries`, also after a resize, and not whole pages of 128 less one."},
    {"moderation", CONTROL(moderation), TIME(0, UINT16_MAX * PICOS_PER_US), .only = OP(CREATE_CQ), .fallback = "0",
     .help = "How long a completion event may be held back, in whole microseconds."},
    {"vector", CONTROL(vector), COUNT(0, UINT8_MAX), .only = OP(CREATE_CQ), .fallback = "0",
     .help = "The completion vector. The driver has 4."},
    {"limit", CONTROL(limit), COUNT(0, UINT32_MAX), .flags = KEY_REQUIRED, .only = OP(MODIFY_SRQ),
     .help = "SRQ_LIMIT_REACHED is raised once, when fewer receives than this are left."},
    {"size", CONTROL(length), SIZE(1, DRIVER_MAX_REGION_SIZE), .flags = KEY_REQUIRED, .only = OP(CREATE_MR),
     .help = "The region's length."},
    {"size", CONTROL(length), SIZE(0, DRIVER_MAX_REGION_SIZE), .only = OP(BIND), .implied = "the rest of the region",
     .help = "The window's length."},
    {"access", CONTROL(access), ACCESS, .only = OP(CREATE_MR) | OP(FAST_REGISTER) | OP(BIND), .implied = ALL_ACCESS,
     .help = "What the key allows besides local reads. `[]` is nothing."},
    {"fast", CONTROL(fast), FLAG, .only = OP(CREATE_MR), .help = "The region is valid only after `fast_register`."},
    {"control_block", CONTROL(control_block), FLAG, .only = OP(CREATE_QP),
     .help = "Modifies it through eHCA's control block instead of qed's ramrods."},
    {"push", CONTROL(push), FLAG, .only = OP(CREATE_QP),
     .help = "Announces a lone request on an empty send queue with a push doorbell."},

    {"state", ATTR(qp_state), STATE, .only = OP(MODIFY_QP), .implied = "the present one", .help = "The next state."},
    {"cur_state", ATTR(cur_qp_state), STATE, .only = OP(MODIFY_QP), .help = "The state that the QP must be in."},
    {"peer", OBJECT("a QP"), .only = OP(MODIFY_QP), .implied = "the last one named",
     .help = "The other end, which gives the address and the QP number for the move to RTR."},
    {"peer", OBJECT("a QP"), .flags = KEY_REQUIRED, .only = OP(CONNECT_QPS), .help = "The other end."},
    {"access", ATTR(qp_access_flags), ACCESS, .only = QP_ATTRS, .implied = ALL_ACCESS, .help = "What the peer may do."},
    {"mtu", FIELD(struct step_draft, mtu), SIZE(256, 4096), .flags = KEY_POWER_OF_TWO, .only = QP_ATTRS,
     .fallback = "4096", .help = "The path MTU."},
    {"sq_psn", ATTR(sq_psn), PSN, .only = QP_ATTRS, .fallback = "0", .help = "The first PSN that the QP sends."},
    {"rq_psn", ATTR(rq_psn), PSN, .only = QP_ATTRS, .fallback = "0", .help = "The first PSN that it expects."},
    {"timeout", ATTR(timeout), COUNT(0, 31), .only = QP_ATTRS, .fallback = "14", .help = "As in a connection."},
    {"retry_cnt", ATTR(retry_cnt), COUNT(0, 7), .only = QP_ATTRS, .fallback = "7", .help = "As in a connection."},
    {"rnr_retry", ATTR(rnr_retry), COUNT(0, 7), .only = QP_ATTRS, .fallback = "7", .help = "As in a connection."},
    {"min_rnr_timer", ATTR(min_rnr_timer), COUNT(0, 31), .only = QP_ATTRS, .fallback = "12",
     .help = "As in a connection."},
    {"max_rd_atomic", ATTR(max_rd_atomic), COUNT(0, UINT8_MAX), .only = QP_ATTRS, .fallback = "16",
     .help = "The outbound read depth."},
    {"max_dest_rd_atomic", ATTR(max_dest_rd_atomic), COUNT(0, UINT8_MAX), .only = QP_ATTRS, .fallback = "16",
     .help = "The inbound read depth."},
    {"pkey_index", ATTR(pkey_index), COUNT(0, UINT16_MAX), .only = QP_ATTRS, .fallback = "0",
     .help = "The P_Key's index. The table has 16."},
    {"port", ATTR(port_num), COUNT(0, UINT8_MAX), .only = QP_ATTRS, .fallback = "1", .help = "The port, from 1."},
    {"static_rate", ATTR(ah_attr.static_rate), COUNT(0, UINT8_MAX), .only = QP_ATTRS, .fallback = "0",
     .help = "Sets the path, with this `ibv_rate` code: 3 is 10 Gb/s. It needs the control block."},
    {"alt_port", ATTR(alt_port_num), COUNT(0, UINT8_MAX), .only = OP(MODIFY_QP),
     .help = "Loads an alternate path to the peer from this port. It needs the control block."},
    {"mig_state", ATTR(path_mig_state), .type = KEY_CHOICE, .words = mig_state_words, .only = OP(MODIFY_QP),
     .help = "The migration state."},
    {"notify_drained", ATTR(en_sqd_async_notify), FLAG, .only = OP(MODIFY_QP),
     .help = "With the move to SQD, asks for SQ_DRAINED."},

    {"solicited", STEP(solicited), FLAG, .only = OP(ARM), .help = "Only a solicited or failed completion notifies."},
    {"count", STEP(count), COUNT(0, MAX_REQUESTS), .only = OP(POLL), .fallback = "1",
     .help = "How many completions to take. With 0, none may come."},
    {"order", STRUCTURE("a list of wr_ids"), .only = OP(POLL), .implied = "any",
     .help = "The requests that must complete, in order. It implies `count`."},
    {"type", STRUCTURE("any, or an event"), .only = EVENTS, .implied = "`any`", .help = "The kind of event."},
    {"within", CONTROL(within), TIME(0, MAX_WAIT), .only = OP(POLL) | EVENTS, .fallback = "1s",
     .help = "How long to wait. 0 only looks."},
};

const struct section step_keys = {"a step", "write: {conn: q, size: 4KiB}", KEYS(step_rows), VARIANTS(step_variants)};

/* clang-format on */
