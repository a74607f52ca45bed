/* Virtual time for rdtsc and rdtscp, which the kernel turns into SIGSEGV. The trap would kill whatever has no handler
 * for it: a new image, a thread that blocks the signal, a program that sets its own. Most of this file prevents that.
 */
#include "verbs/preload/virtual_time.h"

#ifdef __x86_64__

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <x86intrin.h>

#include "verbs/preload/preload.h"

#define VDSO_MOST_BYTES 16384

static struct {
    atomic_bool traps;
    uint64_t origin;
    double ticks_per_ps;
    struct sigaction program; /* what the program thinks that SIGSEGV does */
} counter;

static void set_trap(bool on)
{
    const int saved = errno;

    prctl(PR_SET_TSC, on ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
    errno = saved;
}

/* ---- The handler ---- */

/* The kernel's own code in the process must see the kernel's counter. */
static uint64_t reading_for(uintptr_t instruction)
{
    if (instruction - getauxval(AT_SYSINFO_EHDR) >= VDSO_MOST_BYTES)
        return counter.origin + (uint64_t)((double)virtual_time_read() * counter.ticks_per_ps);
    set_trap(false);

    const uint64_t real = __rdtsc();

    set_trap(true);
    return real;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    const struct sigaction action = counter.program;

    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        NEXT(sigaction)(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        /* A fault comes again by itself. */
        if (info->si_code <= 0)
            (void)raise(SIGSEGV);
        return;
    }
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        counter.program = (struct sigaction){.sa_handler = SIG_DFL};
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const uint8_t *code = (const uint8_t *)registers[REG_RIP]; /* NOLINT(performance-no-int-to-ptr) */
    const bool two_byte_opcode = info->si_code == SI_KERNEL && code[0] == 0x0f;
    const bool rdtscp = two_byte_opcode && code[1] == 0x01 && code[2] == 0xf9;

    if (!rdtscp && !(two_byte_opcode && code[1] == 0x31)) {
        pass_on(number, info, context);
        return;
    }

    const uint64_t ticks = reading_for((uintptr_t)code);

    registers[REG_RAX] = (greg_t)(ticks & UINT32_MAX);
    registers[REG_RDX] = (greg_t)(ticks >> 32);
    registers[REG_RIP] += rdtscp ? 3 : 2;
    if (rdtscp)
        registers[REG_RCX] = 0;
}

void counter_start(double ticks_per_ps)
{
    const struct sigaction ours = {.sa_sigaction = on_fault,
                                   .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART};
    sigset_t fault;

    counter.origin = __rdtsc();
    counter.ticks_per_ps = ticks_per_ps;
    NEXT(sigaction)(SIGSEGV, &ours, &counter.program);
    sigemptyset(&fault);
    sigaddset(&fault, SIGSEGV);
    NEXT(pthread_sigmask)(SIG_UNBLOCK, &fault, NULL);
    counter.traps = true;
    set_trap(true);
}

void counter_stop(void)
{
    if (!atomic_exchange(&counter.traps, false))
        return;
    set_trap(false);
    NEXT(sigaction)(SIGSEGV, &counter.program, NULL);
}

/* ---- Keeping the handler within reach ---- */

static const sigset_t *without_faults(const sigset_t *set, sigset_t *copy)
{
    if (!set || !counter.traps)
        return set;
    *copy = *set;
    sigdelset(copy, SIGSEGV);
    return copy;
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t copy;

    return NEXT(sigprocmask)(how, without_faults(set, &copy), old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t copy;

    return NEXT(pthread_sigmask)(how, without_faults(set, &copy), old);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!counter.traps)
        return NEXT(sigaction)(number, action, old);

    struct sigaction wanted = action ? *action : counter.program;

    if (number != SIGSEGV) {
        sigdelset(&wanted.sa_mask, SIGSEGV);
        return NEXT(sigaction)(number, action ? &wanted : NULL, old);
    }
    if (old)
        *old = counter.program;
    counter.program = wanted;
    return 0;
}

static sighandler_t set_handler(__typeof__(signal) *stock, int number, sighandler_t handler, unsigned flags)
{
    struct sigaction old;

    if (number != SIGSEGV || !counter.traps)
        return stock(number, handler);
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags}, &old);
    return old.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(signal), number, handler, 0);
}

/* What signal() is in strict ISO C. */
EXPORT sighandler_t iso_signal(int number, sighandler_t handler) __asm__("__sysv_signal");

sighandler_t iso_signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(__sysv_signal), number, handler, SA_RESETHAND);
}

/* ---- New images, whose loader reads the counter before any handler is set ---- */

static bool lift_trap(void)
{
    int mode = PR_TSC_ENABLE;

    if (!counter.traps || prctl(PR_GET_TSC, &mode) || mode != PR_TSC_SIGSEGV)
        return false;
    set_trap(false);
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists */
#define UNTRAPPED(type, name, parameters, arguments)                                                                   \
    EXPORT type name parameters                                                                                        \
    {                                                                                                                  \
        const bool lifted = lift_trap();                                                                               \
        type result = NEXT(name) arguments;                                                                            \
                                                                                                                       \
        if (lifted)                                                                                                    \
            set_trap(true);                                                                                            \
        return result;                                                                                                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define SPAWN_PARAMETERS                                                                                               \
    (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attr,          \
     char *const words[], char *const variables[])

UNTRAPPED(int, execve, (const char *path, char *const words[], char *const variables[]), (path, words, variables))
UNTRAPPED(int, execvpe, (const char *path, char *const words[], char *const variables[]), (path, words, variables))
UNTRAPPED(int, fexecve, (int fd, char *const words[], char *const variables[]), (fd, words, variables))
UNTRAPPED(int, execv, (const char *path, char *const words[]), (path, words))
UNTRAPPED(int, execvp, (const char *path, char *const words[]), (path, words))
UNTRAPPED(int, posix_spawn, SPAWN_PARAMETERS, (pid, path, actions, attr, words, variables))
UNTRAPPED(int, posix_spawnp, SPAWN_PARAMETERS, (pid, path, actions, attr, words, variables))
UNTRAPPED(int, system, (const char *command), (command))
UNTRAPPED(FILE *, popen, (const char *command, const char *mode), (command, mode))

static int exec_list(__typeof__(execve) *run, const char *path, const char *first, va_list *rest, bool has_variables)
{
    size_t count = 1;
    va_list counting;

    va_copy(counting, *rest);
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *words[count];

    words[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(*rest, char *);
    return run(path, words, has_variables ? va_arg(*rest, char **) : environ);
}

#define EXEC_LIST(name, run, has_variables)                                                                            \
    EXPORT int name(const char *path, const char *first, ...)                                                          \
    {                                                                                                                  \
        va_list rest;                                                                                                  \
                                                                                                                       \
        va_start(rest, first);                                                                                         \
                                                                                                                       \
        const int result = exec_list(run, path, first, &rest, has_variables);                                          \
                                                                                                                       \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }

EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)

#else

void counter_start(double ticks_per_ps)
{
    (void)ticks_per_ps;
}

void counter_stop(void)
{
}

#endif
