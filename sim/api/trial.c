#include "api/trial.h"

#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/faults.h"
#include "scenario/control.h"

/* After a hang every call fails, so most code unwinds by itself. A loop that ignores this many errors never will. */
#define CALLS_TO_UNWIND 10000
/* How long after the sequence the device may still finish what it was given, besides a fault's delay. */
#define SETTLING_TIME (100 * PICOS_PER_MS)

struct trial {
    struct supervisor supervisor;
    const struct trial_plan *plan;
    struct trial_outcome *outcome;
    struct rnicsim *sim;
    unsigned stuck_calls;
    jmp_buf escape;
};

__attribute__((format(printf, 3, 4))) static void add_problem(struct trial_outcome *outcome,
                                                              enum rnicsim_problem problem, const char *format, ...)
{
    /* How a case ended matters more than one more finding. */
    const bool ends_case = problem == RNICSIM_PROBLEM_HANG || problem == RNICSIM_PROBLEM_CRASH;
    const uint64_t line = ends_case ? MIN(outcome->line_count, TRIAL_LINES - 1) : outcome->line_count;
    va_list arguments;

    outcome->problems |= problem;
    outcome->line_count++;
    if (line >= TRIAL_LINES)
        return;
    va_start(arguments, format);
    (void)vsnprintf(outcome->lines[line], sizeof outcome->lines[line], format, arguments);
    va_end(arguments);
}

static double microseconds(picos_t time)
{
    return (double)time / (double)PICOS_PER_US;
}

static void note_leak(void *context, const struct rnicsim_finding *leak)
{
    add_problem(((struct trial *)context)->outcome, RNICSIM_PROBLEM_LEAK, "leak: %s", leak->text);
}

static void note_finding(void *context, const struct rnicsim_finding *finding)
{
    struct trial *trial = context;

    if (trial->stuck_calls)
        return;
    if (finding->host == trial->plan->config->host && strcmp(finding->rule, reason_name(REASON_OBJECTS_LEFT)) == 0)
        note_leak(trial, finding);
    else
        add_problem(trial->outcome, RNICSIM_PROBLEM_FINDING, "%s: %s (host %" PRIu32 ", %.3f us)", finding->rule,
                    finding->text, finding->host, microseconds(finding->time_ps));
}

/* Done before the user's code sees the fault, since it may crash on it. */
static void note_fault(struct supervisor *supervisor)
{
    const struct trial *trial = CONTAINER_OF(supervisor, struct trial, supervisor);
    struct trial_outcome *outcome = trial->outcome;
    const struct host_fault *fault = fault_state(trial->sim, 0);

    if (outcome->fired || !fault->fired)
        return;
    outcome->fired = true;

    const char *name =
        fault->point == POINT_ALLOCATION ? trial->sim->faulted_noun : fault_kind_name(fault->point, fault->fired_kind);

    if (fault->point == POINT_INTERRUPT)
        (void)snprintf(outcome->subject, sizeof outcome->subject, "vector %d", fault->fired_kind);
    else if (name)
        (void)snprintf(outcome->subject, sizeof outcome->subject, "%s", name);
}

static void note_hang(struct supervisor *supervisor, int error)
{
    struct trial *trial = CONTAINER_OF(supervisor, struct trial, supervisor);
    struct rnicsim *sim = trial->sim;

    if (trial->stuck_calls++ > CALLS_TO_UNWIND)
        longjmp(trial->escape, 1);
    if (trial->stuck_calls > 1)
        return;
    sched_halt(&sim->world->sched);
    if (error == -EDEADLK)
        add_problem(trial->outcome, RNICSIM_PROBLEM_HANG,
                    "hang: it waits with no timeout, and nothing happens after %.3f us",
                    microseconds(rnicsim_now(sim)));
    else
        add_problem(trial->outcome, RNICSIM_PROBLEM_HANG, "hang: it is still running after %g s of simulated time",
                    (double)sim->program.time_limit / (double)PICOS_PER_S);
}

/* The clean run has a fault at each point that is never due, and so counts the operations. */
static void arm(const struct trial *trial)
{
    const struct trial_plan *plan = trial->plan;
    struct rnicsim_host_fault fault = {.host = plan->config->host, .action = RNICSIM_LOSE, .nth = UINT64_MAX};

    if (plan->action != HOST_FAULT_NONE) {
        fault.action = action_bit(plan->action);
        fault.nth = plan->nth;
        fault.delay_ps = plan->action == HOST_FAULT_DELAY ? plan->config->delay_ps : 0;
    }
    for (enum fault_point point = 0; point < POINT_COUNT; point++) {
        fault.point = point_bit(point);
        if (plan->action == HOST_FAULT_NONE || point == plan->point)
            (void)rnicsim_add_host_fault(trial->sim, &fault);
    }
}

/* A late command can still create an object, or reach freed memory. The user's handlers may be gone by now. */
static void settle(struct trial *trial)
{
    struct world *world = trial->sim->world;

    for (uint32_t i = 0; i < world->host_count; i++) {
        if (trial->sim->raws[i])
            (void)rnicsim_on_interrupt(trial->sim->raws[i], NULL, NULL);
    }
    (void)sched_advance(&world->sched, world->sched.now + trial->plan->config->delay_ps + SETTLING_TIME);
}

static void judge(struct trial *trial, int result)
{
    struct trial_outcome *outcome = trial->outcome;
    const bool is_clean = trial->plan->action == HOST_FAULT_NONE;

    settle(trial);
    note_fault(&trial->supervisor);
    if (result > 0 || (result && !outcome->fired))
        add_problem(outcome, RNICSIM_PROBLEM_RESULT, "the sequence returned %d", result);
    (void)rnicsim_leaks(trial->sim, trial->plan->config->host, note_leak, trial);
    for (int point = 0; is_clean && point < POINT_COUNT; point++)
        outcome->operations[point] = fault_state(trial->sim, point)->matched;
}

static void run_sequence(struct trial *trial)
{
    const struct rnicsim_fail_nth_config *config = trial->plan->config;

    if (setjmp(trial->escape)) {
        trial->sim->in_interrupt = trial->sim->findings.in_handler = false;
        return;
    }

    const int result = config->sequence(trial->sim, config->context);

    /* The sequence may have set a handler of its own, whose context has ended with it. */
    (void)rnicsim_on_finding(trial->sim, NULL, NULL);
    if (!trial->stuck_calls)
        judge(trial, result);
}

static void run_here(const struct trial_plan *plan, struct trial_outcome *outcome)
{
    struct trial trial = {.supervisor = {note_fault, note_hang}, .plan = plan, .outcome = outcome};

    outcome->error = rnicsim_create(plan->config->sim, &trial.sim, &outcome->cause);
    if (!outcome->error && plan->config->host >= trial.sim->world->host_count)
        outcome->error = api_fail(&outcome->cause, -ENODEV, "there is no host %" PRIu32, plan->config->host);
    if (!outcome->error) {
        arm(&trial);
        trial.sim->supervisor = &trial.supervisor;
        trial.sim->findings.witness = (struct finding_reader){note_finding, &trial};
        run_sequence(&trial);
        trial.sim->supervisor = NULL;
    }

    const int error = rnicsim_destroy(trial.sim);

    if (error)
        outcome->error =
            api_fail(&outcome->cause, error, "cannot write %s: %s", plan->config->sim->pcap, strerror(-error));
    outcome->finished = true;
}

/* The limit is on CPU time, so that a busy machine fails no case. */
static _Noreturn void run_as_child(const struct trial_plan *plan, struct trial_outcome *outcome)
{
    const uint32_t limit = plan->config->cpu_limit_ms;
    sigset_t timer;

    sigemptyset(&timer);
    sigaddset(&timer, SIGPROF);
    sigprocmask(SIG_UNBLOCK, &timer, NULL);
    (void)signal(SIGPROF, SIG_DFL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {limit / 1000, limit % 1000 * 1000}}, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    run_here(plan, outcome);
    (void)fflush(NULL);
    _exit(0);
}

static void note_death(const struct trial_plan *plan, struct trial_outcome *outcome, int status)
{
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF)
        add_problem(outcome, RNICSIM_PROBLEM_HANG, "hang: it is still running after %" PRIu32 " ms of CPU time",
                    plan->config->cpu_limit_ms);
    else if (WIFSIGNALED(status))
        add_problem(outcome, RNICSIM_PROBLEM_CRASH, "crash: %s", strsignal(WTERMSIG(status)));
    else
        add_problem(outcome, RNICSIM_PROBLEM_CRASH, "crash: the process exited with status %d", WEXITSTATUS(status));
}

static void run_forked(const struct trial_plan *plan, struct trial_outcome *shared)
{
    int status = 0;

    /* Or the child would write the same buffered output again. */
    (void)fflush(NULL);

    const pid_t child = fork();

    if (child == 0)
        run_as_child(plan, shared);
    if (child < 0) {
        shared->error = api_fail(&shared->cause, -errno, "cannot fork: %s", strerror(errno));
        return;
    }
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!shared->finished)
        note_death(plan, shared, status);
}

void trial_run(const struct trial_plan *plan, struct trial_outcome *outcome)
{
    *outcome = (struct trial_outcome){0};
    if (plan->config->in_process) {
        run_here(plan, outcome);
        return;
    }

    struct trial_outcome *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        out_of_memory();
    run_forked(plan, shared);
    *outcome = *shared;
    munmap(shared, sizeof *shared);
}
