#include "replay/image.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define PAGE_BYTES 512

struct page_key {
    uint64_t host, number;
};

struct page {
    struct page_key key;
    uint8_t bytes[PAGE_BYTES];
    bool known[PAGE_BYTES];
};

static int compare_keys(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct page_key));
}

static struct page *find_page(const struct image *image, struct page_key key)
{
    struct page *const *found = tfind(&key, &image->pages, compare_keys);

    return found ? *found : NULL;
}

void image_release(struct image *image)
{
    tdestroy(image->pages, free);
}

void image_store(struct image *image, uint32_t host, uint64_t address, const uint8_t *data, uint32_t length)
{
    for (uint32_t run; length; address += run, data += run, length -= run) {
        const struct page_key key = {host, address / PAGE_BYTES};
        const uint32_t offset = address % PAGE_BYTES;
        struct page *page = find_page(image, key);

        if (!page) {
            page = must_calloc(1, sizeof *page);
            page->key = key;
            if (!tsearch(page, &image->pages, compare_keys))
                out_of_memory();
        }
        run = MIN(length, PAGE_BYTES - offset);
        memcpy(page->bytes + offset, data, run);
        memset(page->known + offset, true, run);
    }
}

bool image_load(const struct image *image, uint32_t host, uint64_t address, uint8_t *data, uint32_t length)
{
    uint32_t unknown = length;

    for (uint32_t run; length; address += run, data += run, length -= run) {
        const struct page *page = find_page(image, (struct page_key){host, address / PAGE_BYTES});
        const uint32_t offset = address % PAGE_BYTES;

        run = MIN(length, PAGE_BYTES - offset);
        for (uint32_t i = 0; page && i < run; i++) {
            if (page->known[offset + i]) {
                data[i] = page->bytes[offset + i];
                unknown--;
            }
        }
    }
    return !unknown;
}
