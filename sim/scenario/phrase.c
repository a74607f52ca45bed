#include "scenario/phrase.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define QUOTED_BYTES 64

struct phrase phrase(const char *format, ...)
{
    struct phrase result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

void phrase_add(struct phrase *phrase, const char *format, ...)
{
    size_t used = strlen(phrase->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(phrase->text + used, sizeof(phrase->text) - used, format, arguments);
    va_end(arguments);
}

void phrase_add_choice(struct phrase *phrase, const char *item, size_t index, size_t count)
{
    if (index > 0)
        phrase_add(phrase, index + 1 == count ? " or " : ", ");
    phrase_add(phrase, "%s", item);
}

struct phrase phrase_quote(const char *text)
{
    const char *digit = text + (text[0] == '-');
    const char *quote = *digit >= '0' && *digit <= '9' && !strchr(text, ' ') ? "" : "\"";
    size_t length = strnlen(text, QUOTED_BYTES);

    while (length > 0 && (text[length] & 0xc0) == 0x80) /* never cut a character in two */
        length--;
    return phrase("%s%.*s%s%s", quote, (int)length, text, text[length] ? "..." : "", quote);
}

char word_fold(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return (char)(letter - 'A' + 'a');
    return (char)(letter == '-' || letter == ' ' ? '_' : letter);
}

const char *word_after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (word_fold(*text) != word_fold(*prefix))
            return NULL;
    return text;
}

bool word_equal(const char *a, const char *b)
{
    const char *rest = word_after(a, b);

    return rest && !*rest;
}
