#include "scenario/suggest.h"

#include "base/util.h"
#include "scenario/phrase.h"

#include <string.h>

#define LONGEST_WORD 96

/* Edits that turn one word into the other, where swapping two neighbours is one edit. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = cost[i - 1][j - 1] + (word_fold(a[i - 1]) != word_fold(b[j - 1]));

            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && word_fold(a[i - 1]) == word_fold(b[j - 2]) &&
                word_fold(a[i - 2]) == word_fold(b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t typed_length = strlen(suggestion->typed), length = strlen(word);

    if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
        return;
    unsigned distance = edit_distance(suggestion->typed, typed_length, word, length);
    bool slip = distance <= MIN(MAX(typed_length, length) / 3, 3);
    bool part =
        MIN(typed_length, length) >= 3 && (strcasestr(word, suggestion->typed) || strcasestr(suggestion->typed, word));

    if ((slip || part) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
