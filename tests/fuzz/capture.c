/* The capture reader and the judge. An input is a whole file. */
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "capture/account.h"
#include "capture/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* JSON is written on the strength of this. */
static void on_finding(void *account, const struct finding *finding)
{
    for (const char *at = finding->text; *at; at++)
        require(*at >= ' ' && *at <= '~');
    account_add_finding(account, finding);
}

static void on_close(void *account, const struct judge_connection *connection)
{
    account_add_connection(account, connection);
}

/* From a block of its own, so that a read past either end is not hidden by libpcap's buffer. */
static void feed(struct judge *judge, struct judge_frame frame)
{
    uint8_t *copy = malloc(frame.length);

    require(copy && frame.length <= frame.wire_length);
    frame.bytes = memcpy(copy, frame.bytes, frame.length);
    frame.good_crcs = frame.time_ns / 1000 % 8 != 0; /* or few changed frames would get past their ICRC */
    judge_feed(judge, &frame);
    free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *stream = fmemopen((void *)data, size, "rb");

    if (!stream)
        return 0;

    struct capture_reader *reader = capture_reader_adopt(stream);
    const struct capture_status *status = capture_reader_status(reader);
    struct account *account = account_create();
    struct judge *judge = judge_create(&(struct judge_config){
        .sees_everything = size % 3 == 0, .context = account, .on_finding = on_finding, .on_close = on_close});

    for (struct judge_frame frame; capture_reader_next(reader, &frame);)
        feed(judge, frame);
    judge_finish(judge);
    require(judge_totals(judge)->frames == status->frames);
    require((status->end == CAPTURE_WHOLE) == (status->problem[0] == '\0'));
    judge_destroy(judge);
    account_destroy(account);
    capture_reader_close(reader);
    return 0;
}
