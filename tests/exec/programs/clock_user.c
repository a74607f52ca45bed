/* Usage: clock_user clocks|children|signals|escapes|outlives|idles
 * Opens the first device, does what the word says, and prints what it has seen. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#include <x86intrin.h>
#else
#define __rdtsc() 1 /* NOLINT */
#endif

static long microseconds(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void time_computing_and_sleeping(void)
{
    const long start = microseconds(CLOCK_MONOTONIC), cpu = microseconds(CLOCK_PROCESS_CPUTIME_ID);

    while (microseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu < 30000)
        continue;

    const long computed = microseconds(CLOCK_MONOTONIC);

    usleep(200000);
    printf("computing %s, ", computed - start < 30000 ? "is free" : "takes time");
    printf("sleeping %s\n", microseconds(CLOCK_MONOTONIC) - computed < 10000 ? "is free" : "takes time");
}

static void start_children(void)
{
    /* NOLINTBEGIN(cert-env33-c) */
    if (system("echo system") || pclose(popen("echo popen", "w")))
        exit(1);
    /* NOLINTEND(cert-env33-c) */
    if (!fork())
        _exit(!__rdtsc() || execlp("echo", "echo", "fork", NULL));
    wait(NULL);
    execl("/bin/echo", "echo", "exec", NULL);
}

static sigjmp_buf after_fault;

static void on_fault(int number)
{
    siglongjmp(after_fault, number);
}

static void *read_counter_with_signals_blocked(void *result)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return __rdtsc() ? result : NULL;
}

static void handle_signals(void)
{
    pthread_t thread;
    void *result = NULL;

    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);
    if (sigsetjmp(after_fault, 1)) {
        puts(" and caught");
        return;
    }
    if (!pthread_create(&thread, NULL, read_counter_with_signals_blocked, "read"))
        pthread_join(thread, &result);
    printf("%s", (char *)result);
    (void)raise(SIGSEGV);
}

static struct ibv_qp *make_failed_qp(struct ibv_context *context)
{
    struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
    struct ibv_qp_init_attr attr = {.send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct ibv_qp *qp = ibv_create_qp(ibv_alloc_pd(context), &attr);

    if (!qp ||
        ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = 1},
                      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ||
        ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE))
        exit(1);
    return qp;
}

/* The flush shows that the simulator has seen the receive. */
static void post_and_poll(struct ibv_qp *qp)
{
    struct ibv_recv_wr *bad;
    struct ibv_wc wc;
    int count;

    usleep(20000);

    const int error = ibv_post_recv(qp, &(struct ibv_recv_wr){0}, &bad);

    while (!(count = ibv_poll_cq(qp->recv_cq, 1, &wc)))
        continue;
    printf("post: %s, poll: %s\n", strerror(error), count < 0 ? strerror(-count) : ibv_wc_status_str(wc.status));
}

static void poll_for_ever(struct ibv_qp *qp)
{
    struct ibv_wc wc;

    puts("polling");
    fflush(stdout);
    while (!ibv_poll_cq(qp->recv_cq, 1, &wc))
        continue;
}

/* In a child, because COMMAND itself may be ended with the simulator. */
static void outlive_simulator(struct ibv_device *device)
{
    const pid_t simulator = getppid();

    if (fork()) {
        wait(NULL);
        return;
    }

    struct ibv_qp *qp = make_failed_qp(ibv_open_device(device));

    kill(simulator, SIGKILL);
    while (!kill(simulator, 0))
        usleep(1000);
    post_and_poll(qp);
}

/* As programs do that have no need of libibverbs until they find it. */
static struct ibv_context *open_by_name(struct ibv_device *device)
{
    void *function = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_open_device");

    return (__extension__(__typeof__(ibv_open_device) *) function)(device);
}

int main(int argc, char **argv)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);

    if (argc != 2 || !devices)
        return 2;
    if (!strcmp(argv[1], "escapes"))
        post_and_poll(make_failed_qp(open_by_name(devices[0])));
    else if (!strcmp(argv[1], "outlives"))
        outlive_simulator(devices[0]);
    else if (!strcmp(argv[1], "idles"))
        poll_for_ever(make_failed_qp(ibv_open_device(devices[0])));
    else if (!ibv_open_device(devices[0]))
        return 2;
    else if (!strcmp(argv[1], "clocks"))
        time_computing_and_sleeping();
    else if (!strcmp(argv[1], "children"))
        start_children();
    else
        handle_signals();
    return 0;
}
