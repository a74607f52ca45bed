#include "shrink/tree.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"
#include "scenario/phrase.h"

/* ---- Editing ---- */

const struct node *tree_text(struct documents *documents, const char *text)
{
    return node_scalar(documents, (struct position){0}, text);
}

const struct node *tree_number(struct documents *documents, uint64_t number)
{
    return tree_text(documents, phrase("%" PRIu64, number).text);
}

const struct node *tree_set(struct documents *documents, const struct node *map, const char *key,
                            const struct node *value)
{
    const uint32_t count = node_given(map) ? map->count : 0;
    struct node *changed = node_collection(documents, (struct position){0}, NODE_MAP, count + 1);
    uint32_t place = 0;

    if (count)
        memcpy(changed->items, map->items, 2 * sizeof(void *) * count);
    while (place < count && !word_equal(node_key(map, place)->text, key))
        place++;
    changed->items[2 * (size_t)place] = tree_text(documents, key);
    tree_put(changed, place, value);
    return tree_compact(changed);
}

const struct node *tree_set_inside(struct documents *documents, const struct node *item, const char *key,
                                   const struct node *value)
{
    return tree_set(documents, NULL, node_key(item, 0)->text, tree_set(documents, node_value(item, 0), key, value));
}

const struct node *tree_entry(const struct node *collection, uint32_t index)
{
    return collection->kind == NODE_MAP ? node_value(collection, index) : collection->items[index];
}

void tree_put(struct node *collection, uint32_t index, const struct node *value)
{
    collection->items[collection->kind == NODE_MAP ? 2 * (size_t)index + 1 : index] = value;
}

struct node *tree_copy(struct documents *documents, const struct node *collection)
{
    if (!node_given(collection))
        return node_collection(documents, (struct position){0}, NODE_LIST, 0);

    struct node *copy = node_collection(documents, collection->position, collection->kind, collection->count);

    if (copy->count)
        memcpy(copy->items, collection->items, (copy->kind == NODE_MAP ? 2 : 1) * sizeof(void *) * copy->count);
    return copy;
}

const struct node *tree_compact(struct node *collection)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < collection->count; i++) {
        if (!tree_entry(collection, i))
            continue;
        if (collection->kind == NODE_MAP)
            collection->items[2 * (size_t)kept] = node_key(collection, i);
        tree_put(collection, kept++, tree_entry(collection, i));
    }
    collection->count = kept;
    return collection;
}

const struct node *tree_set_part(struct documents *documents, const struct node *map, const char *key,
                                 struct node *collection)
{
    return tree_set(documents, map, key, tree_compact(collection)->count ? collection : NULL);
}

/* ---- Standing alone ---- */

static bool is_map(const struct node *node)
{
    return node && node->kind == NODE_MAP;
}

/* What `over` says replaces what `base` says, key by key. Anchors' holders and the format are left out. */
static const struct node *overlay(struct documents *documents, const struct node *base, const struct node *over)
{
    const struct node *merged = base ? base : node_collection(documents, (struct position){0}, NODE_MAP, 0);

    for (uint32_t i = 0; is_map(over) && i < over->count; i++) {
        const char *key = node_key(over, i)->text;
        const struct node *value = node_value(over, i), *old = node_find(merged, key);

        if (node_given(value) && strncasecmp(key, "x-", 2) != 0 && strcasecmp(key, "format") != 0)
            merged = tree_set(documents, merged, key, is_map(old) ? overlay(documents, old, value) : value);
    }
    return merged;
}

static bool names_profile(const struct node *nic)
{
    return node_given(is_map(nic) ? node_find(nic, "profile") : nic);
}

static const struct node *with_file_written_out(struct documents *documents, const struct node *nic,
                                                const struct profile *profile)
{
    if (!profile->source)
        return nic;

    const struct node *file = overlay(documents, NULL, document_parse(documents, profile->source, 0));

    return tree_set(documents, overlay(documents, file, nic), "profile", tree_text(documents, "roce-100g"));
}

const struct node *tree_standalone(struct documents *documents, const struct scenario *scenario)
{
    const struct node *seeded = tree_set(documents, NULL, "seed", tree_number(documents, scenario->seed));
    const struct node *root = overlay(documents, seeded, tree_set(documents, scenario->tree, "seed", NULL));
    const struct node *written = node_find(root, "hosts"), *common = NULL;
    struct node *hosts = is_map(written)
                             ? tree_copy(documents, written)
                             : node_collection(documents, (struct position){0}, NODE_LIST, scenario->host_count);

    for (uint32_t i = 0; i < scenario->host_count; i++) {
        const struct scenario_host *host = &scenario->hosts[i];
        const struct node *settings = tree_entry(hosts, i), *nic = node_find(settings, "nic");

        if (names_profile(nic))
            tree_put(hosts, i,
                     tree_set(documents, settings, "nic", with_file_written_out(documents, nic, host->profile)));
        else if (!common)
            common = with_file_written_out(documents, node_find(root, "nic"), host->profile);
        if (!is_map(written))
            tree_put(hosts, i, tree_text(documents, host->name));
    }
    return tree_set(documents, tree_set(documents, root, "nic", common), "hosts", written ? hosts : NULL);
}

/* ---- Printing ---- */

static bool is_plain(const char *text)
{
    const size_t length = strlen(text);

    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)text[i]) && (!i || !strchr("_.-+/% ", text[i])))
            return false;
    }
    return length && text[length - 1] != ' ' && strcasecmp(text, "null") != 0;
}

static void print_text(const char *text, FILE *out)
{
    if (is_plain(text)) {
        fputs(text, out);
        return;
    }
    fputc('"', out);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            fprintf(out, "\\x%02x", *text);
        else
            fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    }
    fputc('"', out);
}

static void print_flow(const struct node *node, FILE *out);

static void print_entry(const struct node *collection, uint32_t index, FILE *out)
{
    if (is_map(collection)) {
        print_text(node_key(collection, index)->text, out);
        fputs(": ", out);
    }
    print_flow(tree_entry(collection, index), out);
}

static void print_flow(const struct node *node, FILE *out)
{
    if (node->kind == NODE_NULL) {
        fputs("null", out);
    } else if (node->kind == NODE_SCALAR) {
        print_text(node->text, out);
    } else {
        fputc(is_map(node) ? '{' : '[', out);
        for (uint32_t i = 0; i < node->count; i++) {
            fputs(i ? ", " : "", out);
            print_entry(node, i, out);
        }
        fputc(is_map(node) ? '}' : ']', out);
    }
}

static void print_block(const char *key, const struct node *collection, FILE *out)
{
    if (!node_given(collection) || !collection->count)
        return;
    fprintf(out, "%s:\n", key);
    for (uint32_t i = 0; i < collection->count; i++) {
        const struct node *item = tree_entry(collection, i);

        fputs(is_map(collection) ? "  " : "  - ", out);
        if (!is_map(collection) && is_map(item) && item->count == 1)
            print_entry(item, 0, out);
        else
            print_entry(collection, i, out);
        fputc('\n', out);
    }
}

char *tree_print(const struct node *root)
{
    static const char *const blocks[] = {"connections", "faults", "steps", "expect"};
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        out_of_memory();
    for (uint32_t i = 0; i < root->count; i++) {
        bool is_block = false;

        for (size_t block = 0; block < ARRAY_SIZE(blocks); block++)
            is_block |= strcasecmp(node_key(root, i)->text, blocks[block]) == 0;
        if (!is_block) {
            print_entry(root, i, out);
            fputc('\n', out);
        }
    }
    for (size_t block = 0; block < ARRAY_SIZE(blocks); block++)
        print_block(blocks[block], node_find(root, blocks[block]), out);
    if (!ftell(out))
        fputs("{}\n", out);
    if (fclose(out) != 0)
        out_of_memory();
    return text;
}
