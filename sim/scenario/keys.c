/* The keys of a scenario. */
#include "driver/driver.h"
#include "scenario/key_rows.h"

#define PSN COUNT(0, 0xffffff)

/* clang-format off */

#define TOP(member) FIELD(struct scenario, member)
#define NIC_FORM    STRUCTURE("a shipped profile's name, a path, or a map of `profile` and profile keys")

static const struct key scenario_rows[] = {
    {FORMAT_ROW},
    {"seed", TOP(seed), COUNT(0, UINT64_MAX), .fallback = "1",
     .help = "Picks every random event. One seed always gives the same run."},
    {"nic", NIC_FORM, .implied = "`" DEFAULT_PROFILE "`",
     .help = "The NIC of every host. A path is relative to the scenario."},
    {"hosts", STRUCTURE("a list of names, a count, or a map from names to settings"), .implied = "`[a, b]`",
     .help = "A count names them h0, h1 and so on. Two hosts share a cable, more a switch."},
    {"link", STRUCTURE("a map of `rate` and `delay`"), .implied = "that of the slowest host's profile",
     .help = "Every cable. Its keys are those of a profile's `link`."},
    {"payload", TOP(payload), CHOICE("verify", "move", "none"), .fallback = "verify",
     .help = "`verify` moves real bytes and checks each one, `move` does not check, `none` is timing only."},
    {"connections", STRUCTURE("a list of connections"), .help = "They are up before the first step."},
    {"faults", STRUCTURE("a list of faults"), .help = "What goes wrong on the wire."},
    {"steps", STRUCTURE("a list of steps"), .help = "What the hosts do."},
    {"expect", STRUCTURE("a map from dotted paths to values"),
     .help = "What must hold in the result, as `--json` prints it: a value, or a map of `min` and `max`."},
};

const struct section scenario_keys = {
    "a scenario", "connections: [{name: q, from: a, to: b}]", KEYS(scenario_rows), .ignored_prefix = "x-"};

static const struct key host_rows[] = {
    {"nic", NIC_FORM, .implied = "the scenario's",
     .help = "This host's NIC. A map without `profile` changes the scenario's NIC."},
};

const struct section host_keys = {"a host", "{nic: " DEFAULT_PROFILE "}", KEYS(host_rows)};

#define CONNECTION(member) FIELD(struct scenario_connection, member)

static const struct key connection_rows[] = {
    {"name", CONNECTION(name), .type = KEY_NAME, .fallback = "q", .help = "What steps and faults call it."},
    {"from", CONNECTION(from), .type = KEY_HOST, .flags = KEY_REQUIRED,
     .help = "The end that posts, unless a step says otherwise."},
    {"to", CONNECTION(to), .type = KEY_HOST, .flags = KEY_REQUIRED,
     .help = "The other end. It may be the same host."},
    {"count", CONNECTION(count), COUNT(1, MAX_QPS_PER_HOST), .fallback = "1",
     .help = "Makes this many like connections. A step or fault that names them applies to each."},
    {"transport", CONNECTION(transport), CHOICE("rc"), .unsupported_words = WORDS("uc", "ud", "iwarp", "tid"),
     .fallback = "rc", .help = "Reliable connection, over RoCEv2."},
    {"setup", CONNECTION(setup), CHOICE("direct"), .unsupported_words = WORDS("cm"), .fallback = "direct",
     .help = "The driver connects the two QPs with modify-QP."},
    {"mtu", CONNECTION(mtu), SIZE(256, 4096), .flags = KEY_POWER_OF_TWO, .fallback = "4096",
     .help = "The path MTU: the most payload in one packet. 1024 is the largest that fits a 1500-byte Ethernet MTU."},
    {"psn", CONNECTION(psn), PSN, .fallback = "0", .help = "The first PSN that `from` sends."},
    {"reverse_psn", CONNECTION(reverse_psn), PSN, .fallback = "0", .help = "The first PSN that `to` sends."},
    {"timeout", CONNECTION(timeout), COUNT(0, 31), .fallback = "14",
     .help = "The ACK timeout is 4.096 us times 2 to this power; 0 waits for ever."},
    {"retry_cnt", CONNECTION(retry_cnt), COUNT(0, 7), .fallback = "7",
     .help = "Resends after a timeout or a sequence NAK, before the request fails."},
    {"rnr_retry", CONNECTION(rnr_retry), COUNT(0, 7), .fallback = "7",
     .help = "Resends after an RNR NAK; 7 is without limit."},
    {"min_rnr_timer", CONNECTION(min_rnr_timer), COUNT(0, 31), .fallback = "12",
     .help = "The code for the delay that an RNR NAK asks for, as in `ibv_qp_attr`; 12 is 0.64 ms."},
    {"read_depth", CONNECTION(read_depth), COUNT(1, DRIVER_MAX_READ_DEPTH), .fallback = "16",
     .help = "READs and atomics that each end may have in flight."},
    {"receives", CONNECTION(receives), CHOICE("auto", "manual"), .fallback = "auto",
     .help = "`auto` keeps the receive queue full; with `manual` only `recv` steps post."},
};

const struct section connection_keys = {"a connection", "{name: q, from: a, to: b}", KEYS(connection_rows)};

#define FAULT(member) FIELD(struct scenario_fault, member)
#define LOSS          (1U << SCENARIO_FAULT_LOSS)

static const struct variant fault_variants[] = {
    [SCENARIO_FAULT_DROP]    = {"drop",    .help = "Drops matching frames."},
    [SCENARIO_FAULT_CORRUPT] = {"corrupt", .help = "Flips a bit in matching frames, so that their ICRC fails."},
    [SCENARIO_FAULT_LOSS]    = {"loss",    .help = "Drops matching frames at random."},
};

static const struct key fault_rows[] = {
    {"conn", FAULT(conn), .type = KEY_CONNECTION, .flags = KEY_OPTIONAL, .implied = "any",
     .help = "Matches this connection's frames, in both directions."},
    {"from", FAULT(from), .type = KEY_HOST, .flags = KEY_OPTIONAL, .implied = "any",
     .help = "Matches the frames that this host sends."},
    {"psn", FAULT(psn), PSN, .flags = KEY_OPTIONAL, .implied = "any", .help = "Matches this PSN, as it is on the wire."},
    {"opcode", FAULT(opcode), .type = KEY_OPCODE, .flags = KEY_OPTIONAL, .implied = "any",
     .help = "Matches this BTH opcode."},
    {"times", FAULT(times), COUNT(1, MAX_PACKETS), .flags = KEY_OR_ALL, .only = ~LOSS, .fallback = "1",
     .help = "How many matching frames are hit."},
    {"times", FAULT(times), COUNT(1, MAX_PACKETS), .flags = KEY_OR_ALL, .only = LOSS, .fallback = "all",
     .help = "The most frames that are lost."},
    {"rate", FAULT(rate), .type = KEY_CHANCE, .quantity = QUANTITY_PROBABILITY, .max = PROBABILITY_ONE,
     .flags = KEY_REQUIRED, .only = LOSS, .help = "The chance that each matching frame is lost."},
};

const struct section fault_keys = {"a fault", "drop: {from: a, psn: 0}", KEYS(fault_rows), VARIANTS(fault_variants)};

#define STEP(member) FIELD(struct scenario_step, member)
#define OP(name)     (1U << SCENARIO_OP_##name)
#define OUTBOUND     (OP(WRITE) | OP(SEND))
#define SIZED        (OUTBOUND | OP(READ) | OP(RECV))
#define ONE_SIDED    (OP(WRITE) | OP(READ) | OP(FETCH_ADD) | OP(CMP_SWAP))
#define SEND_QUEUE   (ONE_SIDED | OP(SEND))
#define POSTING      (SEND_QUEUE | OP(RECV))

static const struct variant step_variants[] = {
    [SCENARIO_OP_WRITE]     = {"write",     .help = "Posts RDMA WRITEs."},
    [SCENARIO_OP_SEND]      = {"send",      .help = "Posts SENDs."},
    [SCENARIO_OP_READ]      = {"read",      .help = "Posts RDMA READs."},
    [SCENARIO_OP_FETCH_ADD] = {"fetch_add", .help = "Posts atomic adds to the connection's word, which starts at 0."},
    [SCENARIO_OP_CMP_SWAP]  = {"cmp_swap",  .help = "Posts atomic compare-and-swaps on the same word."},
    [SCENARIO_OP_RECV]      = {"recv",      .help = "Posts receive requests."},
    [SCENARIO_OP_WAIT]      = {"wait",      .help = "Holds back the later steps: `wait: all` or `wait: 10us`.",
                               .bare = true},
};

static const struct key step_rows[] = {
    {"conn", STEP(conn), .type = KEY_CONNECTION, .only = POSTING, .implied = "the only one",
     .help = "The connection to post on."},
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
    {"offset", STEP(offset), SIZE(0, 4095), .only = POSTING, .fallback = "0",
     .help = "Starts the buffers this far past a page boundary."},
    {"signal_every", STEP(signal_every), COUNT(1, MAX_QUEUE_DEPTH), .only = SEND_QUEUE, .fallback = "1",
     .help = "Asks for a completion on every Nth request and on the last. It may not exceed `depth`."},
    {"fence", STEP(fence), FLAG, .only = SEND_QUEUE, .help = "Each request waits for earlier READs and atomics."},
    {"solicited", STEP(solicited), FLAG, .only = OUTBOUND, .help = "Sets the solicited-event bit."},
    {"rkey", STEP(rkey), COUNT(0, UINT32_MAX), .flags = KEY_OPTIONAL, .only = ONE_SIDED, .implied = "the right one",
     .help = "Uses this remote key, to provoke an access error."},
    {"add", STEP(add), COUNT(0, UINT64_MAX), .only = OP(FETCH_ADD), .fallback = "1", .help = "What to add."},
    {"compare", STEP(compare), COUNT(0, UINT64_MAX), .flags = KEY_REQUIRED, .only = OP(CMP_SWAP),
     .help = "The word changes only if it equals this."},
    {"swap", STEP(swap), COUNT(0, UINT64_MAX), .flags = KEY_REQUIRED, .only = OP(CMP_SWAP),
     .help = "What the word becomes."},
    {"status", STEP(statuses), .type = KEY_STATUSES, .only = POSTING, .fallback = "SUCCESS",
     .help = "What each completion may say. Any other status fails the run."},
    {"wait", STEP(wait), TIME(0, MAX_WAIT), .flags = KEY_OR_ALL, .only = OP(WAIT), .fallback = "all",
     .help = "`all` waits for every earlier request to complete, and is implied at the end."},
};

const struct section step_keys = {"a step", "write: {conn: q, size: 4KiB}", KEYS(step_rows), VARIANTS(step_variants)};

#define BOUND_FORM STRUCTURE("a number, with a unit if the path has one")

static const struct key range_rows[] = {
    {"min", BOUND_FORM, .implied = "no bound", .help = "The least that passes."},
    {"max", BOUND_FORM, .implied = "no bound", .help = "The most that passes."},
};

const struct section range_keys = {"an expected range", "{min: 1, max: 10}", KEYS(range_rows)};

/* clang-format on */
