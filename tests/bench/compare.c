/* Measures data packets per CPU-second: rnicsim beside ns-3 and the copy-and-CRC floor.
 * Usage, from the checkout: compare BUILD_FOLDER ROUNDS.
 *
 * CPU time varies a lot on a shared machine, so every round runs every row once, and rows are compared by their best
 * rounds. The peers time their own loops; rnicsim is charged for its whole process, start-up included. */
#include <fcntl.h>
#include <json-c/json.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"

#define MAX_ROUNDS    99
#define MAX_ARGUMENTS 12

#define RNICSIM(scenario) "bin/rnicsim", "run", scenario, "--json"
#define STREAM            RNICSIM("tests/bench/write_stream.yaml")
#define SMALL_WRITES      RNICSIM("tests/bench/small_writes.yaml")
#define CONNECTIONS       RNICSIM("tests/bench/many_connections.yaml")
#define FEWER_CONNECTIONS CONNECTIONS, "--set", "connections.q.count=3200"
#define CM_CONNECTIONS    RNICSIM("tests/bench/cm_connections.yaml")

struct row {
    const char *name;
    const char *command[MAX_ARGUMENTS]; /* the program is in the build folder */
};

enum {
    NS3_ROW,
    FLOOR_ROW
};

static const struct row speed_rows[] = {
    [NS3_ROW] = {"ns-3, UDP, 4096 bytes", {"bench/ns3_udp", "50000", "4096"}},
    [FLOOR_ROW] = {"floor, 64 KiB buffers", {"bench/floor", "600000", "4096", "65536"}},
    {"floor, 256 MiB buffers", {"bench/floor", "300000", "4096", "268435456"}},
    {"WRITE stream, payload: none", {STREAM, "--set", "payload=none", "--set", "steps.0.write.count=4000"}},
    {"WRITE stream, payload: move", {STREAM, "--set", "payload=move"}},
    {"WRITE stream, payload: verify", {STREAM, "--set", "payload=verify"}},
    {"WRITE stream, move, --rtl", {STREAM, "--set", "payload=move", "--set", "steps.0.write.count=200", "--rtl"}},
    {"64-byte WRITEs, payload: move", {SMALL_WRITES}},
    {"3,200 connections, verify", {FEWER_CONNECTIONS}},
    {"32,000 connections, verify", {CONNECTIONS}},
    {"1,000 CM opens and closes", {CM_CONNECTIONS, "--set", "connections.q.count=1000"}},
    {"10,000 CM opens and closes", {CM_CONNECTIONS}},
};

static const struct row memory_rows[] = {
    {"WRITE stream, 200 requests", {STREAM, "--set", "steps.0.write.count=200"}},
    {"WRITE stream, 2,000 requests", {STREAM, "--set", "steps.0.write.count=2000"}},
    {"64-byte WRITEs, 100,000", {SMALL_WRITES, "--set", "steps.0.write.count=100000"}},
    {"64-byte WRITEs, 1,000,000", {SMALL_WRITES, "--set", "steps.0.write.count=1000000"}},
    {"3,200 connections", {FEWER_CONNECTIONS}},
    {"32,000 connections", {CONNECTIONS}},
};

struct sample {
    double packets, cpu_seconds;
    long peak_memory_kib;
};

static _Noreturn void give_up(const struct row *row, const char *why)
{
    fprintf(stderr, "error: %s:", why);
    for (const char *const *word = row->command; *word; word++)
        fprintf(stderr, " %s", *word);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

static struct rusage run(const char *build, const struct row *row, FILE *output)
{
    posix_spawn_file_actions_t actions;
    struct rusage usage;
    char *program;
    pid_t child;
    int status;

    if (asprintf(&program, "%s/%s", build, row->command[0]) < 0)
        out_of_memory();
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawn(&child, program, &actions, NULL, (char *const *)row->command, environ) ||
        wait4(child, &status, 0, &usage) != child || status)
        give_up(row, "this command in the build folder failed");
    posix_spawn_file_actions_destroy(&actions);
    free(program);
    return usage;
}

/* Host a sends only data packets. */
static double packets_in_result(const char *json)
{
    struct json_object *result = json_tokener_parse(json), *count = NULL;

    json_pointer_get(result, "/hosts/a/counters/tx_packets", &count);

    double packets = json_object_get_double(count);

    json_object_put(result);
    return packets;
}

static struct sample measure(const char *build, const struct row *row)
{
    FILE *output = tmpfile();

    if (!output)
        give_up(row, "no temporary file for");

    struct rusage usage = run(build, row, output);
    struct sample sample = {0, seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss};
    char text[1 << 16], *rest;

    rewind(output);
    text[fread(text, 1, sizeof text - 1, output)] = '\0';
    fclose(output);
    if (text[0] == '{') {
        sample.packets = packets_in_result(text);
    } else {
        sample.packets = strtod(text, &rest);
        sample.cpu_seconds = strtod(rest, NULL);
    }
    if (sample.packets <= 0 || sample.cpu_seconds <= 0)
        give_up(row, "no packets or no time in the output of");
    return sample;
}

static int fastest_first(const void *a, const void *b)
{
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

static void report_speed(const char *build, size_t rounds)
{
    double rates[ARRAY_SIZE(speed_rows)][MAX_ROUNDS];

    for (size_t round = 0; round < rounds; round++) {
        fprintf(stderr, "round %zu of %zu\n", round + 1, rounds);
        for (size_t row = 0; row < ARRAY_SIZE(speed_rows); row++) {
            struct sample sample = measure(build, &speed_rows[row]);

            rates[row][round] = sample.packets / sample.cpu_seconds;
        }
    }
    for (size_t row = 0; row < ARRAY_SIZE(speed_rows); row++)
        qsort(rates[row], rounds, sizeof rates[row][0], fastest_first);

    printf("\nThousand data packets per CPU-second over %zu interleaved rounds; ratios are of the best.\n\n", rounds);
    printf("%-32s %8s %8s %8s %8s\n", "", "best", "median", "x ns-3", "x floor");
    for (size_t row = 0; row < ARRAY_SIZE(speed_rows); row++) {
        double best = rates[row][0], median = (rates[row][(rounds - 1) / 2] + rates[row][rounds / 2]) / 2;

        printf("%-32s %8.1f %8.1f %8.2f %8.2f\n", speed_rows[row].name, best / 1000, median / 1000,
               best / rates[NS3_ROW][0], best / rates[FLOOR_ROW][0]);
    }
}

static void report_memory(const char *build)
{
    printf("\nPeak resident memory in MiB, for a short run and one ten times as long.\n\n");
    for (size_t row = 0; row < ARRAY_SIZE(memory_rows); row++)
        printf("%-32s %8.1f\n", memory_rows[row].name,
               (double)measure(build, &memory_rows[row]).peak_memory_kib / 1024);
}

int main(int argc, char **argv)
{
    size_t rounds = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

    if (rounds < 1 || rounds > MAX_ROUNDS) {
        fprintf(stderr, "usage: compare BUILD_FOLDER ROUNDS (1 to %d)\n", MAX_ROUNDS);
        return 2;
    }
    report_speed(argv[1], rounds);
    report_memory(argv[1]);
    return 0;
}
