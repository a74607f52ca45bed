/* Loads scenarios from text, for the scenario_* tests. */
#pragma once

#include "base/util.h"
#include "scenario/scenario.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#define ONE_CONNECTION "connections: [{name: q, from: a, to: b}]\n"

struct loaded {
    struct scenario *scenario; /* the caller destroys it */
    const char *errors;        /* with the temporary folder taken out of paths */
};

static inline const char *without_temp_folder(const char *text)
{
    const char *folder = test_format("%.*s", (int)strlen(test_temp_path("x")) - 1, test_temp_path("x"));
    char *copy = test_format("%s", text);

    for (char *at = strstr(copy, folder); at; at = strstr(at, folder))
        memmove(at, at + strlen(folder), strlen(at + strlen(folder)) + 1);
    return copy;
}

/* `sets` ends with NULL. */
static inline struct loaded load_path(const char *path, const char *const *sets)
{
    struct scenario_input input = {.path = path, .profile_folder = test_source_path("configs/profiles"), .sets = sets};
    char *errors;
    size_t length;
    FILE *stream = open_memstream(&errors, &length);

    while (sets && sets[input.set_count])
        input.set_count++;
    struct loaded loaded = {.scenario = scenario_load(&input, stream)};

    fclose(stream);
    loaded.errors = without_temp_folder(errors);
    free(errors);
    return loaded;
}

#define SETS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Fails the test if it does not load. */
static inline struct scenario *load_good(const char *text, const char *const *sets)
{
    struct loaded loaded = load_path(test_write_file("s.yaml", text), sets);

    CHECK_STR(loaded.errors, "");
    return loaded.scenario;
}

static inline const char *error_of_path(const char *path, const char *const *sets)
{
    struct loaded loaded = load_path(path, sets);

    CHECK_MSG(!loaded.scenario, "%s was accepted", path);
    scenario_destroy(loaded.scenario);
    return loaded.errors;
}

static inline const char *error_of(const char *text, const char *const *sets)
{
    return error_of_path(test_write_file("s.yaml", text), sets);
}
