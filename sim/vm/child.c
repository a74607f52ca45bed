#include "vm/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_ANSWER 8192

/* Returns only if it fails. */
static void become(const struct child_plan *plan, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, plan->orphan_signal) || getppid() != parent || setsid() < 0)
        return;
    signal(SIGPIPE, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(plan->output, STDOUT_FILENO);
    dup2(plan->error_output, STDERR_FILENO);
    for (size_t i = 0; i < plan->inherited_count; i++)
        fcntl(plan->inherited[i], F_SETFD, 0);
    execvp(plan->words[0], (char *const *)plan->words);
}

pid_t child_start(const struct child_plan *plan)
{
    int report[2], error = 0;

    if (pipe2(report, O_CLOEXEC))
        return -1;

    const pid_t parent = getpid(), child = fork();

    if (child == 0) {
        become(plan, parent);
        error = errno;
        _exit(write(report[1], &error, sizeof error) > 0 ? 1 : 2);
    }
    if (child < 0)
        error = errno;
    close(report[1]);
    if (TEMP_FAILURE_RETRY(read(report[0], &error, sizeof error)) > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    close(report[0]);
    errno = error;
    return error ? -1 : child;
}

/* False if a signal came first, or the answer is too long. */
static bool read_answer(int fd, char answer[static MAX_ANSWER])
{
    size_t length = 0;
    ssize_t count;

    while ((count = read(fd, answer + length, MAX_ANSWER - length)) > 0 && (length += (size_t)count) < MAX_ANSWER) {
    }
    if (count)
        return false;
    answer[length && answer[length - 1] == '\n' ? length - 1 : length] = '\0';
    return true;
}

char *child_ask(const char *const *words)
{
    char answer[MAX_ANSWER];
    int output[2], status = 1;

    if (pipe2(output, O_CLOEXEC))
        return NULL;

    const pid_t child = child_start(&(struct child_plan){words, output[1], STDERR_FILENO, .orphan_signal = SIGTERM});
    const int error = errno;

    close(output[1]);

    const bool answered = child > 0 && read_answer(output[0], answer);

    close(output[0]);
    if (child > 0 && !answered)
        kill(-child, SIGTERM);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    errno = error;
    return answered && status == 0 ? strdup(answer) : NULL;
}
