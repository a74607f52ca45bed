/* Measures ib_write_bw at 64 KiB under `rnicsim exec`, beside a plain copy of 4 KiB pieces to another process.
 * Usage: exec_stream BUILD_FOLDER ROUNDS. Every round runs both; the rates are on the wall clock. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/util.h"

#define MAX_ROUNDS    99
#define MESSAGE_BYTES 65536
#define PIECE_BYTES   4096
#define MESSAGES      20000
#define MIB           1048576.0

#define TEXT_OF(value) #value
#define TEXT(macro)    TEXT_OF(macro)

/* perftest listens on every address, so it gets a network of its own. It fails when a busy machine upsets the
 * calibration of its clock. */
static const char stream_command[] =
    "unshare $([ $(id -u) = 0 ] || echo --map-root-user) --net sh -ec '\n"
    "    PATH=$PATH:/usr/sbin:/sbin ip link set lo up\n"
    "    \"$BUILD/bin/rnicsim\" exec -- sh -c \"$0\"' '\n"
    "    write=\"ib_write_bw -F -N -s " TEXT(MESSAGE_BYTES) " -n " TEXT(
        MESSAGES) "\"\n"
                  "    $write -d rnic1 >/dev/null &\n"
                  "    until grep -qs \" 0A \" /proc/net/tcp /proc/net/tcp6; do kill -0 $! || exit; sleep 0.01; done\n"
                  "    $write -d rnic0 127.0.0.1 && wait && echo simulator $(cat /proc/$PPID/schedstat)' 2>&1";

struct sample {
    double wall, cpu; /* MiB in a second of each */
};

static double seconds_on(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static struct sample measure_copy(void)
{
    static _Alignas(PIECE_BYTES) char bytes[MESSAGE_BYTES];
    const double mib = (double)MESSAGES * MESSAGE_BYTES / MIB;

    memset(bytes, 1, sizeof bytes);

    const pid_t other = fork();

    if (!other)
        _exit(pause());

    const double wall = seconds_on(CLOCK_MONOTONIC), cpu = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    ssize_t count = other > 0 ? PIECE_BYTES : 0;

    for (size_t at = 0; at < (size_t)MESSAGES * MESSAGE_BYTES && count == PIECE_BYTES; at += PIECE_BYTES) {
        const struct iovec piece = {bytes + at % MESSAGE_BYTES, PIECE_BYTES};

        count = process_vm_writev(other, &piece, 1, &piece, 1, 0);
    }

    const struct sample sample = {mib / (seconds_on(CLOCK_MONOTONIC) - wall),
                                  mib / (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu)};

    if (count != PIECE_BYTES)
        perror("error: the plain copy failed");
    if (other > 0 && !kill(other, SIGKILL))
        waitpid(other, NULL, 0);
    if (count != PIECE_BYTES)
        exit(EXIT_FAILURE);
    return sample;
}

static struct sample measure_stream(void)
{
    FILE *pipe = popen(stream_command, "r"); /* NOLINT(cert-env33-c) */
    char text[8192] = "";
    struct sample sample = {0};

    if (pipe) {
        text[fread(text, 1, sizeof text - 1, pipe)] = '\0';
        pclose(pipe);
    }

    char *row = strstr(text, "\n " TEXT(MESSAGE_BYTES)), *used = strstr(text, "\nsimulator ");

    if (!row || !used) {
        fprintf(stderr, "ib_write_bw gave no figure:\n%s", text);
        return sample;
    }
    for (int column = 0; column < 4; column++)
        sample.wall = strtod(row, &row);
    sample.cpu = (double)MESSAGES * MESSAGE_BYTES / MIB / (strtod(strchr(used, ' '), NULL) * 1e-9);
    return sample;
}

static void keep_best(struct sample *best, struct sample sample)
{
    *best = (struct sample){MAX(best->wall, sample.wall), MAX(best->cpu, sample.cpu)};
}

int main(int argc, char **argv)
{
    const size_t rounds = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    struct sample copy = {0}, stream = {0};

    if (rounds < 1 || rounds > MAX_ROUNDS || setenv("BUILD", argv[1], 1)) {
        fprintf(stderr, "usage: exec_stream BUILD_FOLDER ROUNDS (1 to %d)\n", MAX_ROUNDS);
        return 2;
    }
    for (size_t round = 0; round < rounds; round++) {
        keep_best(&copy, measure_copy());
        keep_best(&stream, measure_stream());
    }
    printf("\nMiB per second, the best of %zu interleaved rounds.\n\n", rounds);
    printf("%-32s %8s %8s %8s %8s\n", "", "wall", "x copy", "CPU", "x copy");
    printf("%-32s %8.0f %8.2f %8.0f %8.2f\n", "cross-process copy, 4 KiB pieces", copy.wall, 1.0, copy.cpu, 1.0);
    printf("%-32s %8.0f %8.2f %8.0f %8.2f\n", "exec: ib_write_bw, 64 KiB", stream.wall, stream.wall / copy.wall,
           stream.cpu, stream.cpu / copy.cpu);
    return stream.wall > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
