#include "base/reason.h"

static const struct {
    const char *name, *words;
} reasons[] = {
#define X(id, name, words) {name, words},
    REASONS(X)
#undef X
};

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

const char *reason_words(enum reason reason)
{
    return reasons[reason].words;
}
