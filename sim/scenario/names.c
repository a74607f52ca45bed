#include "scenario/names.h"

#include "base/util.h"

#include <search.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct name *)a)->text, ((const struct name *)b)->text);
}

struct name *names_find(const struct names *names, const char *text)
{
    struct name *const *found = tfind(&(struct name){.text = text}, &names->tree, compare);

    return found ? *found : NULL;
}

struct name *names_enter(struct names *names, struct pool *pool, const char *text)
{
    struct name *fresh = pool_array(pool, 1, sizeof(*fresh));

    fresh->text = text;
    struct name *const *found = tsearch(fresh, &names->tree, compare);

    if (!found)
        out_of_memory();
    return *found;
}

static void leave_to_pool(void *name)
{
    (void)name;
}

void names_release(struct names *names)
{
    tdestroy(names->tree, leave_to_pool);
    names->tree = NULL;
}
