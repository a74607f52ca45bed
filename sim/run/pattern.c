#include "run/pattern.h"

#include "base/rng.h"

/* The 64-bit words of a message rise by this much. It is odd, so no two are equal, and it has no zero byte. */
#define WORD_STEP UINT64_C(0x9e3779b97f4a7c15)
#define LINE      64

/* Two words at once, which every 64-bit processor can do. */
typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));

uint64_t pattern_key(uint64_t seed, uint32_t step, uint64_t request)
{
    return rng_mix(rng_stream(seed, step).state + request);
}

static uint64_t word_at(uint64_t key, uint64_t offset)
{
    return key + offset / 8 * WORD_STEP;
}

uint8_t pattern_byte(uint64_t key, uint64_t offset)
{
    return (uint8_t)(word_at(key, offset) >> (offset % 8 * 8));
}

static word_pair pair_at(uint64_t key, uint64_t offset)
{
    return (word_pair){word_at(key, offset), word_at(key, offset + 8)};
}

void pattern_fill(uint8_t *bytes, size_t length, uint64_t key, uint64_t offset)
{
    size_t done = 0;

    for (; done < length && (offset + done) % 8; done++)
        bytes[done] = pattern_byte(key, offset + done);
    for (word_pair pair = pair_at(key, offset + done); length - done >= sizeof pair; done += sizeof pair) {
        *(word_pair *)(bytes + done) = pair;
        pair += 2 * WORD_STEP;
    }
    for (; done < length; done++)
        bytes[done] = pattern_byte(key, offset + done);
}

static size_t match_lines(const uint8_t *bytes, size_t length, uint64_t key, uint64_t offset)
{
    word_pair pair = pair_at(key, offset);
    size_t done = 0;

    for (; length - done >= LINE; done += LINE, pair += 8 * WORD_STEP) {
        const word_pair *line = (const word_pair *)(bytes + done);
        word_pair wrong = (line[0] ^ pair) | (line[1] ^ (pair + 2 * WORD_STEP)) | (line[2] ^ (pair + 4 * WORD_STEP)) |
                          (line[3] ^ (pair + 6 * WORD_STEP));

        if (wrong[0] | wrong[1])
            break;
    }
    return done;
}

size_t pattern_match(const uint8_t *bytes, size_t length, uint64_t key, uint64_t offset)
{
    size_t done = 0;

    for (; done < length && (offset + done) % 8; done++) {
        if (bytes[done] != pattern_byte(key, offset + done))
            return done;
    }
    done += match_lines(bytes + done, length - done, key, offset + done);
    while (done < length && bytes[done] == pattern_byte(key, offset + done))
        done++;
    return done;
}
