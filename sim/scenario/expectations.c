/* Reads `expect`. Whether a path names anything is for the runner to say. */
#include "base/util.h"
#include "scenario/parts.h"

#include <math.h>
#include <string.h>

/* A result field says in its name what it measures. */
static const struct field_unit {
    const char *suffix;
    enum quantity quantity;
    long double scale; /* base units in one of the field's */
} field_units[] = {
    {"_ps", QUANTITY_TIME, 1},
    {"_ns", QUANTITY_TIME, PICOS_PER_NS},
    {"gbps", QUANTITY_RATE, 1e9L},
    {"bytes", QUANTITY_SIZE, 1},
};

static const struct field_unit unitless = {"", QUANTITY_COUNT, 1};

/* That of the last part of the path that has one, as in `steps.0.latency_ns.p99`. */
static const struct field_unit *unit_of(const char *path)
{
    const struct field_unit *unit = &unitless;

    for (const char *at = path; *at; at++) {
        for (size_t i = 0; i < ARRAY_SIZE(field_units); i++) {
            const char *rest = word_after(at, field_units[i].suffix);

            if (rest && (*rest == '.' || !*rest))
                unit = &field_units[i];
        }
    }
    return unit;
}

static bool parse_number(const struct field_unit *unit, const char *text, long double *value, struct units_error *error)
{
    bool has_unit;

    if (!units_parse_real(unit->quantity, text, value, &has_unit, error))
        return false;
    if (has_unit)
        *value /= unit->scale;
    /* Results hold fractions as doubles, and 91.4 must equal 91.4. */
    if (*value != floorl(*value))
        *value = (double)*value;
    return true;
}

static bool read_number(const struct reader *reader, const struct cursor *at, const struct field_unit *unit,
                        long double *value)
{
    struct units_error error;

    if (!node_given(at->node))
        return true;
    if (at->node->kind != NODE_SCALAR)
        return reader_fail_kind(reader, at, "a number", phrase("for example, %s", range_keys.example).text);
    if (parse_number(unit, at->node->text, value, &error))
        return true;
    return reader_fail(reader, at, error.note, "%s %s", phrase_quote(at->node->text).text, error.problem);
}

static bool read_range(struct reader *reader, const struct cursor *at, struct scenario_expectation *expectation)
{
    const struct field_unit *unit = unit_of(expectation->path);
    struct cursor min = cursor_key(at, "min"), max = cursor_key(at, "max");

    expectation->numeric = true;
    expectation->min = -INFINITY;
    expectation->max = INFINITY;
    if (!node_given(min.node) && !node_given(max.node))
        return reader_fail(reader, at, "give min, max or both; write the whole path as one key, with dots",
                           "the range has no bound");
    if (!section_read(reader, at, &range_keys, 0, expectation) || !read_number(reader, &min, unit, &expectation->min) ||
        !read_number(reader, &max, unit, &expectation->max))
        return false;
    return expectation->min <= expectation->max ||
           reader_fail(reader, at, "swap them", "min is more than max, so nothing can pass");
}

static bool read_single(struct reader *reader, const struct cursor *at, struct scenario_expectation *expectation)
{
    const struct field_unit *unit = unit_of(expectation->path);
    struct units_error error;

    if (at->node->kind != NODE_SCALAR)
        return reader_fail_kind(reader, at, "a value or a range",
                                phrase("for example, 0 or %s", range_keys.example).text);
    /* A field with a unit is surely a number. Any other may be text, such as a verdict or a digest. */
    if (unit != &unitless && !read_number(reader, at, unit, &expectation->min))
        return false;
    expectation->text = pool_string(reader_pool(reader), at->node->text);
    expectation->numeric = parse_number(unit, at->node->text, &expectation->min, &error);
    expectation->max = expectation->min;
    return true;
}

char *dotted_path(struct pool *pool, const char *path, size_t length)
{
    char *dotted = pool_text(pool, path, length), *out = dotted;

    for (const char *in = dotted; *in; in++) {
        size_t digits = *in == '[' ? strspn(in + 1, "0123456789") : 0;

        if (digits && in[digits + 1] == ']') {
            *out++ = '.';
            out = (char *)memmove(out, in + 1, digits) + digits;
            in += digits + 1;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return dotted;
}

static bool read_expectation(struct reader *reader, const struct cursor *map, uint32_t index, struct names *paths)
{
    struct scenario_expectation *expectation = &reader->scenario->expectations[index];
    struct cursor path = cursor_pair_key(map, index), value = cursor_pair(map, index);

    expectation->position = path.node->position;
    expectation->value_position = value.node->position;
    expectation->path = dotted_path(reader_pool(reader), path.key, strlen(path.key));
    struct name *entry = names_enter(paths, &reader->documents.pool, expectation->path);

    if (entry->value)
        return reader_fail_repeat(reader, &path, entry->value, "repeated key", "keep one of them");
    entry->value = (void *)path.node;
    return value.node->kind == NODE_MAP ? read_range(reader, &value, expectation)
                                        : read_single(reader, &value, expectation);
}

bool read_expectations(struct reader *reader, const struct cursor *map)
{
    struct scenario *scenario = reader->scenario;
    struct names paths = {0};
    bool ok = true;

    if (!node_given(map->node))
        return true;
    if (map->node->kind != NODE_MAP)
        return reader_fail_kind(reader, map, "a map from paths to values", "for example, steps.0.gbps: {min: 90}");
    scenario->expectation_count = map->node->count;
    scenario->expectations = pool_array(reader_pool(reader), map->node->count, sizeof(*scenario->expectations));
    for (uint32_t i = 0; ok && i < map->node->count; i++)
        ok = read_expectation(reader, map, i, &paths);
    names_release(&paths);
    return ok;
}
