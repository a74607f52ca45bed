/* Wraps the calls that a provider makes without the kernel, so that the simulator hears of each post, and so that a
 * program which polls in vain sleeps. The provider itself runs unchanged. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

#include "verbs/preload/clock_link.h"
#include "verbs/preload/preload.h"
#include "verbs/preload/virtual_time.h"

/* Polls that are further apart than this have work between them, which a sleep would delay. */
#define BACK_TO_BACK_NS  20000
#define FIRST_SLEEP_NS   50000
#define LONGEST_SLEEP_NS 1000000
#define LONGEST_LAP      4096

/* What the provider of a device had in its tables. Entries are only ever added. */
struct stock {
    const struct ibv_device *device;
    struct ibv_context_ops ops;
    struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
    int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
    struct stock *next;
};

static struct stock *_Atomic stocks;

/* A thread's empty polls since it last did or found anything. A lap ends when its first CQ comes round again. */
static _Thread_local struct {
    const struct ibv_cq *first;
    uint32_t news, polls;
    long sleep_ns;
    int64_t last_ns;
    bool follows_arming;
} lap __attribute__((tls_model("initial-exec")));

static struct stock *stock_of(const struct ibv_context *context)
{
    struct stock *stock = stocks;

    while (stock && stock->device != context->device)
        stock = stock->next;
    return stock;
}

/* NULL if the simulator has gone. A forked child connects here. */
static struct clock_page *live_page(void)
{
    if (!clock_link_page())
        (void)preload_connect();
    return clock_link_page() && clock_link_is_alive() ? clock_link_page() : NULL;
}

static void note_action(struct clock_page *page)
{
    lap.first = NULL;
    atomic_fetch_add(&page->actions, 1);
    if (!(atomic_load(&page->state) & STATE_BUSY))
        atomic_fetch_or(&page->state, STATE_BUSY);
    virtual_time_note_action();
}

/* ---- Posting ---- */

static struct clock_page *begin_post(void)
{
    struct clock_page *page = live_page();

    if (page && page->virtual_time)
        clock_link_keep_step(page);
    return page;
}

/* A list that failed may have been posted in part. */
static int end_post(struct clock_page *page, enum bell_kind kind, const void *object, int error)
{
    note_action(page);
    clock_link_mark(page, kind, object);
    if (page->virtual_time)
        clock_link_ask(page);
    else
        clock_link_wake(page);
    return error;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    struct clock_page *page = begin_post();

    if (page)
        return end_post(page, BELL_SEND, qp, stock_of(qp->context)->ops.post_send(qp, wr, bad));
    if (bad)
        *bad = wr;
    return EIO;
}

static int refuse_receives(struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    if (bad)
        *bad = wr;
    return EIO;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    struct clock_page *page = begin_post();

    return page ? end_post(page, BELL_RECEIVE, qp, stock_of(qp->context)->ops.post_recv(qp, wr, bad))
                : refuse_receives(wr, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    struct clock_page *page = begin_post();

    return page ? end_post(page, BELL_RECEIVE, srq, stock_of(srq->context)->ops.post_srq_recv(srq, wr, bad))
                : refuse_receives(wr, bad);
}

/* An arming that is seen before the poll which follows it raises an event for completions that were there already, and
 * perftest takes that for a new one. So that poll wakes the simulator; it sees the arming anyway when it next moves. */
static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    struct clock_page *page = begin_post();

    if (!page)
        return EIO;

    const int error = stock_of(cq->context)->ops.req_notify_cq(cq, solicited_only);

    atomic_store(&page->armed, true);
    note_action(page);
    clock_link_mark(page, BELL_CQ, cq);
    lap.follows_arming = !page->virtual_time;
    return error;
}

/* ---- Polling ---- */

static bool follows_at_once(void)
{
    const int64_t last = lap.last_ns;
    struct timespec now;

    NEXT(clock_gettime)(CLOCK_MONOTONIC, &now);
    lap.last_ns = now.tv_sec * 1000000000 + now.tv_nsec;
    return lap.last_ns - last < BACK_TO_BACK_NS;
}

static void report_arming(struct clock_page *page)
{
    if (lap.follows_arming)
        clock_link_wake(page);
    lap.follows_arming = false;
}

/* `state` was read before the CQ. */
static void found_nothing(struct clock_page *page, const struct ibv_cq *cq, uint32_t state)
{
    const bool spins = page->virtual_time || follows_at_once();

    report_arming(page);
    if (!spins || !lap.first || lap.news != state / STATE_NEWS || lap.polls == LONGEST_LAP) {
        lap.first = cq;
        lap.news = state / STATE_NEWS;
        lap.polls = 0;
        lap.sleep_ns = FIRST_SLEEP_NS;
        return;
    }
    lap.polls++;
    if (cq != lap.first)
        return;
    clock_link_await_news(page, state, page->virtual_time ? LONGEST_SLEEP_NS : lap.sleep_ns);
    lap.polls = 0;
    lap.sleep_ns = lap.sleep_ns < LONGEST_SLEEP_NS / 2 ? 2 * lap.sleep_ns : LONGEST_SLEEP_NS;
    if (!page->virtual_time)
        (void)follows_at_once();
}

static void found(struct clock_page *page, const struct ibv_cq *cq, int count)
{
    if (page->virtual_time) {
        clock_link_keep_step(page);
        atomic_fetch_add(&page->own, count * atomic_load(&page->poll_cost));
    }
    note_action(page);
    clock_link_mark(page, BELL_CQ, cq);
    report_arming(page);
}

/* Completions that were written before the simulator went are still delivered. */
static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc)
{
    struct clock_page *page = live_page();
    const uint32_t state = page ? atomic_load(&page->state) : 0;
    const int count = stock_of(cq->context)->ops.poll_cq(cq, most, wc);

    if (!page)
        return count ? count : -EIO;
    if (count > 0)
        found(page, cq, count);
    else if (most > 0)
        found_nothing(page, cq, state);
    return count;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct clock_page *page = live_page();
    const uint32_t state = page ? atomic_load(&page->state) : 0;
    const int error = stock_of(cq->context)->start_poll(cq, attr);

    if (!page)
        return error == ENOENT ? EIO : error;
    if (!error)
        found(page, ibv_cq_ex_to_cq(cq), 1);
    else if (error == ENOENT)
        found_nothing(page, ibv_cq_ex_to_cq(cq), state);
    return error;
}

/* ---- Wrapping ---- */

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    struct stock *stock = stock_of(context);
    struct ibv_cq_ex *cq = stock->create_cq_ex(context, attr);

    if (cq && cq->start_poll && (!stock->start_poll || stock->start_poll == cq->start_poll)) {
        stock->start_poll = cq->start_poll;
        cq->start_poll = start_poll;
    }
    return cq;
}

/* A device that has been freed may have left its address to another. */
static bool remember(const struct ibv_context *context, const struct verbs_context *extended)
{
    struct stock *stock = stock_of(context);

    if (stock && stock->ops.poll_cq == context->ops.poll_cq)
        return true;
    stock = malloc(sizeof *stock);
    if (!stock)
        return false;
    *stock = (struct stock){context->device, context->ops, extended ? extended->create_cq_ex : NULL, NULL, stocks};
    while (!atomic_compare_exchange_weak(&stocks, &stock->next, stock))
        continue;
    return true;
}

static void wrap(struct ibv_context *context)
{
    struct verbs_context *extended = verbs_get_ctx_op(context, create_cq_ex);
    struct clock_page *page = clock_link_page();

    if (!page || !preload_is_device(context->cmd_fd) || !remember(context, extended))
        return;
    context->ops.post_send = post_send;
    context->ops.post_recv = post_recv;
    context->ops.post_srq_recv = post_srq_recv;
    context->ops.req_notify_cq = req_notify_cq;
    context->ops.poll_cq = poll_cq;
    if (extended)
        extended->create_cq_ex = create_cq_ex;
    atomic_fetch_add(&page->contexts, 1);
    if (page->virtual_time)
        virtual_time_start(page);
}

/* A libibverbs that came in by dlopen() with local scope is not among the next objects. */
static void *find_stock_open(void)
{
    static const char name[] = "ibv_open_device", version[] = "IBVERBS_1.1";
    void *function = dlvsym(RTLD_NEXT, name, version);
    void *library = function ? NULL : dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);

    if (library) {
        function = dlvsym(library, name, version);
        dlclose(library);
    }
    return function;
}

EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    __typeof__(ibv_open_device) *stock_open = __extension__(__typeof__(ibv_open_device) *) find_stock_open();

    if (!stock_open) {
        errno = ENOSYS;
        return NULL;
    }

    struct ibv_context *context = stock_open(device);

    if (context)
        wrap(context);
    return context;
}
