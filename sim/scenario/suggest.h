/* "Did you mean": offer each known word in turn, then read `best`. */
#pragma once

struct suggestion {
    const char *typed;
    const char *best; /* the closest word offered, borrowed; NULL while none is close enough to be a slip */
    unsigned distance;
};

/* Start from `struct suggestion s = {.typed = word};`. */
void suggestion_offer(struct suggestion *suggestion, const char *word);
