#include "decode/filter.h"

#include <string.h>
#include <strings.h>

#include "base/util.h"
#include "decode/state.h"

/* A set of kinds has a bit for each kind of record, then one for each purpose of DMA, then this one. */
#define DOORBELL_BIT (RECORD_KIND_LIMIT + DMA_PURPOSE_COUNT)

_Static_assert(DOORBELL_BIT < 64, "a set of kinds is one word");

static const struct {
    const char *word;
    uint64_t kinds;
} groups[] = {
    {"doorbell", BIT(DOORBELL_BIT)},
    {"frame", BIT(RECORD_FRAME_IN) | BIT(RECORD_FRAME_OUT) | BIT(RECORD_INJECTED)},
    {"dma", BIT(RECORD_DMA_READ) | BIT(RECORD_DMA_WRITE)},
    {"bar", BIT(RECORD_BAR_READ) | BIT(RECORD_BAR_WRITE)},
    {"config", BIT(RECORD_CONFIG_READ) | BIT(RECORD_CONFIG_WRITE)},
};

const char *filter_kind_word(size_t index)
{
    const size_t bit = RECORD_START + index;

    if (bit < RECORD_KIND_LIMIT)
        return record_layout((enum record_kind)bit)->name;
    if (bit < DOORBELL_BIT)
        return dma_purpose_key(bit - RECORD_KIND_LIMIT);
    return bit - DOORBELL_BIT < ARRAY_SIZE(groups) ? groups[bit - DOORBELL_BIT].word : NULL;
}

bool filter_add_kind(struct filter *filter, const char *word)
{
    for (size_t index = 0; filter_kind_word(index); index++) {
        const size_t bit = RECORD_START + index;

        if (strcasecmp(filter_kind_word(index), word) == 0) {
            filter->kinds |= bit < DOORBELL_BIT ? BIT(bit) : groups[bit - DOORBELL_BIT].kinds;
            return true;
        }
    }
    return false;
}

static uint64_t kinds_of(const struct record *record)
{
    const bool is_dma = record->kind == RECORD_DMA_READ || record->kind == RECORD_DMA_WRITE;

    if (is_dma && record->purpose < DMA_PURPOSE_COUNT)
        return BIT(record->kind) | BIT(RECORD_KIND_LIMIT + record->purpose);
    if (record->kind == RECORD_BAR_WRITE && record->bar == QED_DOORBELL_BAR)
        return BIT(record->kind) | BIT(DOORBELL_BIT);
    return BIT(record->kind);
}

bool filter_is_past(const struct filter *filter, const struct decoder *decoder, const struct record *record)
{
    return record->time - decoder->origin > filter->until;
}

bool filter_takes(const struct filter *filter, struct decoder *decoder, const struct record *record)
{
    if (filter->kinds && !(filter->kinds & kinds_of(record)))
        return false;
    if ((filter->from >= 0 && record->time - decoder->origin < filter->from) || filter_is_past(filter, decoder, record))
        return false;
    if (filter->host &&
        !(has_host(record->kind) && strcmp(filter->host, decoder_host_name(decoder, record->host)) == 0))
        return false;
    return !filter->by_qp || (filter->qp && decoder_decode(decoder, record)->qp == filter->qp);
}

bool filter_has_its_host(const struct filter *filter, const struct decoder *decoder)
{
    for (uint32_t host = 0; filter->host && host < decoder->host_count; host++) {
        if (strcmp(filter->host, decoder->hosts[host].name) == 0)
            return true;
    }
    return !filter->host;
}
