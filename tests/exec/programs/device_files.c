/* Usage: device_files CASE. Uses the device files in the ways that programs use the kernel's. */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(condition) must(condition, __LINE__, #condition)

#define SECOND_HOST 0xc0000202
#define THREADS     4

static void must(int holds, int line, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s is false; errno is %s\n", line, condition, strerror(errno));
    _exit(1);
}

static struct ibv_context *open_device(void)
{
    struct ibv_device **list = ibv_get_device_list(NULL);

    MUST(list && list[0]);

    struct ibv_context *context = ibv_open_device(list[0]);

    MUST(context != NULL);
    ibv_free_device_list(list);
    return context;
}

static void *use_device(void *context)
{
    for (int i = 0; i < 50; i++) {
        struct ibv_pd *pd = ibv_alloc_pd(context);

        MUST(pd && ibv_dealloc_pd(pd) == 0);
    }
    return NULL;
}

static struct rdma_cm_id *create_id(struct rdma_event_channel *channel)
{
    struct rdma_cm_id *id = NULL;

    MUST(channel && rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
    return id;
}

static struct sockaddr *address(void)
{
    static struct sockaddr_in second;

    second = (struct sockaddr_in){AF_INET, htons(7000), {htonl(SECOND_HOST)}, {0}};
    return (struct sockaddr *)&second;
}

static void cause_event(struct rdma_cm_id *id)
{
    MUST(rdma_resolve_addr(id, NULL, address(), 1000) == 0);
}

static void *take_event(void *channel)
{
    struct rdma_cm_event *event;

    MUST(rdma_get_cm_event(channel, &event) == 0 && event->event == RDMA_CM_EVENT_ADDR_RESOLVED);
    rdma_ack_cm_event(event);
    return NULL;
}

static int poll_for(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
}

static void await_success(pid_t child)
{
    int status;

    MUST(waitpid(child, &status, 0) == child && status == 0);
}

/* ---- Cases ---- */

static void nodes(void)
{
    struct stat named, opened;
    const int fd = openat(AT_FDCWD, "/dev/infiniband/uverbs1", O_RDWR | O_NONBLOCK);

    MUST(fd >= 0 && fcntl(fd, F_GETFD) == 0 && fcntl(fd, F_GETFL) & O_NONBLOCK);
    MUST(stat("/dev/infiniband/uverbs1", &named) == 0 && S_ISCHR(named.st_mode) && named.st_rdev == makedev(231, 193));
    MUST(fstat(dup(fd), &opened) == 0 && S_ISCHR(opened.st_mode) && opened.st_rdev == named.st_rdev);
    MUST(access("/dev/infiniband/rdma_cm", R_OK | W_OK) == 0);
    MUST(open("/dev/infiniband/uverbs2", O_RDWR) < 0 && errno == ENOENT);
    MUST(write(fd, "abc", 3) < 0 && errno == EINVAL);

    const void *unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    MUST(write(fd, unreadable, 16) < 0 && errno == EFAULT);
    use_device(open_device());
}

static void ordinary_files(void)
{
    struct stat status;
    int ends[2];

    umask(0);
    MUST(fstat(open("made", O_WRONLY | O_CREAT, 0640), &status) == 0 && status.st_mode == (S_IFREG | 0640));
    MUST(pipe(ends) == 0 && write(ends[0], "x", 1) < 0 && errno == EBADF);
    MUST(fstat(ends[0], &status) == 0 && S_ISFIFO(status.st_mode));
    MUST(mmap(NULL, 4096, PROT_READ, MAP_SHARED, ends[0], 0) == MAP_FAILED && errno == ENODEV);
}

static void threads_and_forks(void)
{
    struct ibv_context *context = open_device();
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, use_device, context) == 0);
    for (int i = 0; i < THREADS; i++) {
        const pid_t child = fork();

        if (!child) {
            use_device(context);
            _exit(0);
        }
        await_success(child);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void last_close(void)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct rdma_cm_id *first = create_id(channel), *second = create_id(rdma_create_event_channel());
    const int copy = dup(channel->fd);

    MUST(rdma_bind_addr(first, address()) == 0);
    close(channel->fd);
    MUST(rdma_bind_addr(second, address()) < 0 && errno == EADDRINUSE);
    close(copy);
    MUST(rdma_bind_addr(second, address()) == 0);
}

static void before_exec(void)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();

    MUST(channel && dup2(channel->fd, 42) == 42);
    execlp("device_files", "device_files", "after_exec", NULL);
    MUST(0);
}

static void after_exec(void)
{
    struct rdma_event_channel inherited = {42};

    cause_event(create_id(&inherited));
    take_event(&inherited);
}

/* Nobody may trace it from here on, so the simulator has only the descriptors that it was given. */
static void untraceable(void)
{
    static char buffer[8192];
    struct ibv_pd *pd = ibv_alloc_pd(open_device());

    MUST(pd && prctl(PR_SET_DUMPABLE, 0) == 0);
    MUST(ibv_reg_mr(pd, buffer, sizeof buffer, IBV_ACCESS_LOCAL_WRITE) != NULL);
    MUST(!ibv_reg_mr(pd, "read-only", 4, IBV_ACCESS_LOCAL_WRITE) && errno == EFAULT);
    MUST(ibv_create_cq(pd->context, 4, NULL, ibv_create_comp_channel(pd->context), 0) != NULL);
}

static void close_everything(void)
{
    ibv_close_device(open_device());
    closefrom(3);
    use_device(open_device());
}

static void non_blocking(void)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct rdma_cm_id *first = create_id(channel), *second = create_id(channel);
    struct rdma_cm_event *event;

    fcntl(channel->fd, F_SETFL, O_NONBLOCK);
    MUST(rdma_get_cm_event(channel, &event) < 0 && errno == EAGAIN && poll_for(channel->fd, 0) == 0);
    cause_event(first);
    cause_event(second);
    for (int i = 0; i < 2; i++) {
        MUST(poll_for(channel->fd, -1) == 1);
        take_event(channel);
    }
    MUST(poll_for(channel->fd, 0) == 0);
}

static struct rdma_cm_id *resolved_by_handler;
static atomic_int alarms;

static void on_alarm(int signal)
{
    (void)signal;
    if (++alarms == 3 && resolved_by_handler)
        cause_event(resolved_by_handler); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

static void signals(void)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct rdma_cm_id *id = create_id(channel);
    struct rdma_cm_event *event;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    MUST(rdma_get_cm_event(channel, &event) < 0 && errno == EINTR);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    resolved_by_handler = id;
    alarms = 0;
    take_event(channel);
}

static void cancellation(void)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct rdma_cm_id *id = create_id(channel);
    pthread_t cancelled, waiter;
    void *result;

    MUST(pthread_create(&cancelled, NULL, take_event, channel) == 0);
    MUST(pthread_create(&waiter, NULL, take_event, channel) == 0);
    use_device(open_device());
    MUST(pthread_cancel(cancelled) == 0 && pthread_join(cancelled, &result) == 0 && result == PTHREAD_CANCELED);
    cause_event(id);
    pthread_join(waiter, NULL);
}

static void *await_cm(void *channel)
{
    MUST(rdma_get_cm_event(channel, &(struct rdma_cm_event *){0}) < 0 && errno == EIO);
    return NULL;
}

static void *await_async(void *context)
{
    MUST(ibv_get_async_event(context, &(struct ibv_async_event){0}) < 0);
    return NULL;
}

static void *await_completion(void *channel)
{
    MUST(ibv_get_cq_event(channel, &(struct ibv_cq *){0}, &(void *){0}) < 0);
    return NULL;
}

static void *spin(void *cq)
{
    while (ibv_poll_cq(cq, 1, &(struct ibv_wc){0}) >= 0)
        continue;
    return NULL;
}

/* Its parent is the simulator. */
static void simulator_death(void)
{
    struct ibv_context *context = open_device();
    struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
    void *const arguments[] = {rdma_create_event_channel(), context, channel,
                               ibv_create_cq(context, 4, NULL, channel, 0)};
    void *(*const waits[])(void *) = {await_cm, await_async, await_completion, spin};
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        MUST(arguments[i] && pthread_create(&threads[i], NULL, waits[i], arguments[i]) == 0);
    use_device(context);
    kill(getppid(), SIGKILL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MUST(!ibv_alloc_pd(context) && errno == EIO);
    MUST(!rdma_create_event_channel());
}

static void linger(void)
{
    open_device();
    puts("open");
    fflush(stdout);
    pause();
}

int main(int argc, char **argv)
{
#define CASE(name)                                                                                                     \
    {                                                                                                                  \
#name, name                                                                                                    \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(nodes),       CASE(ordinary_files), CASE(threads_and_forks), CASE(last_close),
                 CASE(before_exec), CASE(after_exec),     CASE(close_everything),  CASE(non_blocking),
                 CASE(signals),     CASE(cancellation),   CASE(simulator_death),   CASE(untraceable),
                 CASE(linger)};

    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            puts("passed");
            fflush(stdout);
            _exit(0);
        }
    }
    return 2;
}
