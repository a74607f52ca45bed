/* Names the field in which two records differ. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "decode/state.h"

#define SHOWN_BYTES 8

static bool differ_in(struct difference *difference, const char *field, const char *left, const char *right)
{
    (void)snprintf(difference->field, sizeof difference->field, "%s", field);
    (void)snprintf(difference->left, sizeof difference->left, "%s", left);
    (void)snprintf(difference->right, sizeof difference->right, "%s", right);
    return true;
}

static void describe(char *text, size_t size, const struct field *field)
{
    FILE *stream = fmemopen(text, size, "w");

    if (!stream)
        out_of_memory();
    if (!field || (field->style == STYLE_BYTES && !field->length))
        fputs("none", stream);
    else
        field_print_value(field, SHOWN_BYTES, stream);
    (void)fclose(stream);
}

/* Either may be NULL. Bytes are shown from the first that differs. */
static bool differ_in_field(struct difference *difference, const struct field *left, const struct field *right)
{
    struct field rests[2];

    (void)snprintf(difference->field, sizeof difference->field, "%s", left ? left->name : right->name);
    if (left && right && left->style == STYLE_BYTES && right->style == STYLE_BYTES) {
        uint32_t at = 0;

        while (at < MIN(left->length, right->length) && left->bytes[at] == right->bytes[at])
            at++;
        (void)snprintf(difference->field, sizeof difference->field, "%s[%u]", left->name, at);
        rests[0] = (struct field){
            .style = STYLE_BYTES, .bytes = at ? left->bytes + at : left->bytes, .length = left->length - at};
        rests[1] = (struct field){
            .style = STYLE_BYTES, .bytes = at ? right->bytes + at : right->bytes, .length = right->length - at};
        left = &rests[0];
        right = &rests[1];
    }
    describe(difference->left, sizeof difference->left, left);
    describe(difference->right, sizeof difference->right, right);
    return true;
}

static bool is_timing(const char *name)
{
    return strcmp(name, "early") == 0 || strcmp(name, "at_ps") == 0 || strcmp(name, "until_ps") == 0;
}

static bool counts(const struct field *field, bool derived)
{
    return field->derived == derived && !is_timing(field->name);
}

/* Lists that are alike have it in the same place. */
static const struct field *counterpart(const struct fields *others, const struct field *field, uint32_t index)
{
    if (index < others->count && strcmp(others->items[index].name, field->name) == 0)
        return &others->items[index];
    return fields_find(others, field->name);
}

static bool lists_differ(const struct fields *left, const struct fields *right, bool derived,
                         struct difference *difference)
{
    for (uint32_t i = 0; i < left->count; i++) {
        const struct field *field = &left->items[i], *other = counterpart(right, field, i);

        if (counts(field, derived) && !(other && field_equal(field, other)))
            return differ_in_field(difference, field, other);
    }
    for (uint32_t i = 0; i < right->count; i++) {
        if (counts(&right->items[i], derived) && !counterpart(left, &right->items[i], i))
            return differ_in_field(difference, NULL, &right->items[i]);
    }
    return false;
}

static bool data_equal(const struct record *left, const struct record *right)
{
    return left->length == right->length && (!left->length || memcmp(left->data, right->data, left->length) == 0);
}

/* The first stored field that differs, among those that say when or among the others; NULL if there is none. */
static const struct record_field *first_unequal(const struct record *left, const struct record *right, bool timing)
{
    for (const struct record_field *field = record_layout(left->kind)->fields; field->name; field++) {
        if ((field->from_now || field->offset == offsetof(struct record, early)) == timing &&
            record_get(left, field) != record_get(right, field))
            return field;
    }
    return NULL;
}

static bool differ_in_stored(struct difference *difference, const struct record_field *stored,
                             const struct record *left, const struct record *right)
{
    char texts[2][24];

    (void)snprintf(texts[0], sizeof texts[0], "%" PRIu64, record_get(left, stored));
    (void)snprintf(texts[1], sizeof texts[1], "%" PRIu64, record_get(right, stored));
    return differ_in(difference, stored->name, texts[0], texts[1]);
}

static bool differ_in_text(struct difference *difference, const struct record *left, const struct record *right)
{
    char *texts[] = {record_text(left), record_text(right)};

    differ_in(difference, text_name_of(left->kind), texts[0], texts[1]);
    free(texts[0]);
    free(texts[1]);
    return true;
}

static bool differ_in_content(struct decoder *decoder, const struct record *left, const struct record *right,
                              struct difference *difference)
{
    const struct field data[] = {{.name = "data", .style = STYLE_BYTES, .bytes = left->data, .length = left->length},
                                 {.name = "data", .style = STYLE_BYTES, .bytes = right->data, .length = right->length}};
    const struct record_field *stored = first_unequal(left, right, false);

    if (text_name_of(left->kind) && !data_equal(left, right))
        return differ_in_text(difference, left, right);
    /* An access of another kind has other fields altogether. */
    if (left->purpose != right->purpose && dma_purpose_key(left->purpose) && dma_purpose_key(right->purpose))
        return differ_in(difference, "purpose", dma_purpose_key(left->purpose), dma_purpose_key(right->purpose));
    decode_into(&decoder->fields, decoder, left);
    decode_into(&decoder->other_fields, decoder, right);
    /* So has a frame that does not parse. */
    if (!fields_find(&decoder->fields, "data") != !fields_find(&decoder->other_fields, "data"))
        return differ_in_field(difference, &data[0], &data[1]);
    if (lists_differ(&decoder->fields, &decoder->other_fields, false, difference) ||
        lists_differ(&decoder->fields, &decoder->other_fields, true, difference))
        return true;
    return stored ? differ_in_stored(difference, stored, left, right) : differ_in_field(difference, &data[0], &data[1]);
}

static bool differ_in_time(const struct decoder *decoder, const char *field, uint64_t left, uint64_t right,
                           struct difference *difference)
{
    const uint64_t times[] = {left, right};
    char texts[2][sizeof difference->left];

    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        if (times[i] >= TIME_NEVER)
            (void)snprintf(texts[i], sizeof texts[i], "never");
        else if ((picos_t)times[i] < decoder->origin)
            (void)snprintf(texts[i], sizeof texts[i], "%" PRIu64 " ps after power-on", times[i]);
        else
            (void)snprintf(texts[i], sizeof texts[i], "%s ns", time_text_of(decoder, (picos_t)times[i]).text);
    }
    return differ_in(difference, field, texts[0], texts[1]);
}

bool decoder_differ(struct decoder *decoder, const struct record *left, const struct record *right, bool ignore_time,
                    struct difference *difference)
{
    if (!left || !right || left->kind != right->kind)
        return left != right && differ_in(difference, "kind", left ? record_layout(left->kind)->name : "none",
                                          right ? record_layout(right->kind)->name : "none");
    if (left->host != right->host)
        return differ_in(difference, "host", decoder_host_name(decoder, left->host),
                         decoder_host_name(decoder, right->host));
    if (first_unequal(left, right, false) || !data_equal(left, right))
        return differ_in_content(decoder, left, right, difference);
    if (ignore_time)
        return false;
    if (left->time != right->time)
        return differ_in_time(decoder, "time", (uint64_t)left->time, (uint64_t)right->time, difference);

    const struct record_field *stored = first_unequal(left, right, true);

    if (stored && stored->from_now)
        return differ_in_time(decoder, stored->name, record_get(left, stored), record_get(right, stored), difference);
    return stored && differ_in_stored(difference, stored, left, right);
}
