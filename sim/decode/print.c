/* Records as lines of text and of JSON. */
#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#include "decode/state.h"
#include "io/json_builder.h"

struct time_text time_text_of(const struct decoder *decoder, picos_t time)
{
    struct time_text result = {"setup"};

    if (time >= decoder->origin)
        (void)snprintf(result.text, sizeof result.text, "%" PRId64 ".%03" PRId64,
                       (time - decoder->origin) / PICOS_PER_NS, (time - decoder->origin) % PICOS_PER_NS);
    return result;
}

void decoder_print_place(const struct decoder *decoder, const struct record *record, FILE *out)
{
    const cycle_t cycle = decoder_cycle(decoder, record);

    if (has_host(record->kind))
        fprintf(out, "host %s", decoder_host_name(decoder, record->host));
    else
        fputs("the run", out);
    if (has_host(record->kind) && cycle >= 0)
        fprintf(out, " at cycle %" PRId64, cycle);
    if (record->time < decoder->origin)
        fputs(" (in the set-up)", out);
    else
        fprintf(out, " (%s ns)", time_text_of(decoder, record->time).text);
}

void decoder_print(struct decoder *decoder, const struct record *record, bool details, FILE *out)
{
    const struct fields *fields = decoder_decode(decoder, record);

    fprintf(out, "%12s %s %-9s", time_text_of(decoder, record->time).text,
            has_host(record->kind) ? decoder_host_name(decoder, record->host) : "-", record_layout(record->kind)->name);
    if (text_name_of(record->kind)) {
        char *text = record_text(record);

        fprintf(out, " %s", text);
        free(text);
    }
    if (fields->what[0])
        fprintf(out, " %s:", fields->what);
    if (fields->qp)
        fprintf(out, " qp=0x%x", fields->qp);
    if (details && has_host(record->kind) && decoder_cycle(decoder, record) >= 0)
        fprintf(out, " cycle=%" PRId64, decoder_cycle(decoder, record));
    fields_print(fields, details, out);
    fputc('\n', out);
}

static struct json_object *json_of_bytes(const struct field *field)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    if (!stream)
        out_of_memory();
    field_print_value(field, UINT32_MAX, stream);
    if (fclose(stream))
        out_of_memory();

    struct json_object *json = json_object_new_string(text);

    free(text);
    return json;
}

static struct json_object *json_of_value(const struct field *field)
{
    char text[24];

    switch (field->style) {
    case STYLE_FLAG:
        return json_object_new_boolean(field->number != 0);
    case STYLE_WIDE:
        (void)snprintf(text, sizeof text, "0x%" PRIx64, field->number);
        return json_object_new_string(text);
    case STYLE_TEXT:
        return json_object_new_string(field->text);
    case STYLE_BYTES:
        return json_of_bytes(field);
    default:
        return json_object_new_uint64(field->number);
    }
}

static struct json_object *member(struct json_object *object, const char *key, bool array)
{
    struct json_object *found = json_object_object_get(object, key);

    if (found)
        return found;
    return array ? put_array(object, key) : put_object(object, key);
}

/* Takes one step of a path, "name" or "name[index]". Indices come in order. */
static struct json_object *descend(struct json_object *object, char *step)
{
    char *bracket = strchr(step, '[');

    if (!bracket)
        return member(object, step, false);
    *bracket = '\0';

    struct json_object *array = member(object, step, true);
    const size_t count = json_object_array_length(array), index = strtoul(bracket + 1, NULL, 10);

    if (index >= count)
        append(array, json_object_new_object());
    return json_object_array_get_idx(array, MIN(index, count));
}

static void put_field(struct json_object *object, const struct field *field)
{
    char path[FIELD_NAME_BYTES], label_key[FIELD_NAME_BYTES + 8], *step = memcpy(path, field->name, sizeof path);

    for (char *dot; (dot = strchr(step, '.')); step = dot + 1) {
        *dot = '\0';
        object = descend(object, step);
    }
    if (strchr(step, '[')) {
        *strchr(step, '[') = '\0';
        append(member(object, step, true), json_of_value(field));
        return;
    }
    put(object, step, made(json_of_value(field)));
    if (field->style == STYLE_TEXT || !field->text[0])
        return;
    (void)snprintf(label_key, sizeof label_key, "%s_name", step);
    put_text(object, label_key, field->text);
}

void print_json_line(struct json_object *json, FILE *out)
{
    fputs(json_object_to_json_string_ext(json, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE), out);
    fputc('\n', out);
    json_object_put(json);
}

void decoder_print_json(struct decoder *decoder, const struct record *record, FILE *out)
{
    const struct fields *fields = decoder_decode(decoder, record);
    const cycle_t cycle = decoder_cycle(decoder, record);
    struct json_object *line = made(json_object_new_object());

    put_text(line, "kind", record_layout(record->kind)->name);
    put_text(line, "host", has_host(record->kind) ? decoder_host_name(decoder, record->host) : NULL);
    put_count_if(line, "time_ps", record->time >= decoder->origin, record->time - decoder->origin);
    put_count_if(line, "cycle", has_host(record->kind) && cycle >= 0, cycle);
    if (fields->what[0])
        put_text(line, "what", fields->what);
    if (fields->qp)
        put_count(line, "qp", fields->qp);
    if (text_name_of(record->kind)) {
        char *text = record_text(record);

        put_text(line, text_name_of(record->kind), text);
        free(text);
    }
    for (uint32_t i = 0; i < fields->count; i++)
        put_field(line, &fields->items[i]);
    print_json_line(line, out);
}
