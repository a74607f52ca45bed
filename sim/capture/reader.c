#include "capture/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdarg.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/util.h"
#include "capture/foreign.h"
#include "capture/input.h"
#include "capture/interfaces.h"
#include "capture/unwrap.h"

#define NS_PER_S INT64_C(1000000000)

struct capture_reader {
    struct capture_status status;
    struct input *input;
    pcap_t *pcap; /* NULL once there are no more frames */
    bool is_pcapng;
    bool ran_dry;      /* libpcap asked for more than there is */
    size_t block_left; /* of a pcapng block; a pcap file is one endless block */
    int first_link;    /* the first interface's type */
    struct interfaces interfaces;
};

__attribute__((format(printf, 3, 4))) static void give_up(struct capture_reader *reader, enum capture_end end,
                                                          const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(reader->status.problem, sizeof reader->status.problem, format, arguments);
    va_end(arguments);
    reader->status.end = end;
}

/* Never more than the rest of one block, so that the last block seen is that of the frame which libpcap returns. */
static ssize_t serve_libpcap(void *cookie, char *to, size_t wanted)
{
    struct capture_reader *reader = cookie;
    size_t length;
    uint8_t *bytes = input_peek(reader->input, reader->block_left ? 1 : PCAPNG_BLOCK_HEAD, &length);

    if (!reader->block_left)
        reader->block_left = length < PCAPNG_BLOCK_HEAD ? SIZE_MAX : interfaces_pass_block(&reader->interfaces, bytes);
    length = MIN(length, MIN(wanted, reader->block_left));
    memcpy(to, bytes, length);
    input_skip(reader->input, length);
    reader->block_left -= length;
    reader->ran_dry = length == 0;
    return (ssize_t)length;
}

/* Says why the bytes ended, if that was not as they should. */
static bool blame_input(struct capture_reader *reader, const char *where)
{
    const int error = input_errno(reader->input);

    switch (input_fault(reader->input)) {
    case INPUT_FINE:
        return false;
    case INPUT_CUT_OFF:
        give_up(reader, CAPTURE_CUT_OFF, "the %s data is cut off %s", reader->status.compression, where);
        break;
    case INPUT_DAMAGED:
        give_up(reader, CAPTURE_DAMAGED, "the %s data is damaged %s", reader->status.compression, where);
        break;
    case INPUT_FAILED:
        if (error == EINTR)
            give_up(reader, CAPTURE_CUT_OFF, "the capture was interrupted %s", where);
        else
            give_up(reader, error == EISDIR ? CAPTURE_REFUSED : CAPTURE_READ_ERROR, "cannot read it: %s",
                    strerror(error));
        break;
    }
    return true;
}

/* `complaint` is libpcap's, or NULL if it saw a proper end. */
static void explain_end(struct capture_reader *reader, const char *complaint, const char *where)
{
    if (reader->ran_dry && blame_input(reader, where))
        return;
    if (complaint && reader->ran_dry)
        give_up(reader, CAPTURE_CUT_OFF, "the capture is cut off %s", where);
    else if (complaint)
        give_up(reader, CAPTURE_DAMAGED, "the capture is damaged %s: %s", where, complaint);
}

static void refuse_link(struct capture_reader *reader, int link_type)
{
    const char *name = pcap_datalink_val_to_description(link_type);

    give_up(reader, CAPTURE_REFUSED, "link type %d (%s) is not one that rnicsim reads", link_type,
            name ? name : "unknown");
}

static void stop(struct capture_reader *reader)
{
    if (reader->pcap)
        pcap_close(reader->pcap);
    reader->pcap = NULL;
}

static void start_libpcap(struct capture_reader *reader)
{
    char complaint[PCAP_ERRBUF_SIZE];
    FILE *stream = fopencookie(reader, "r", (cookie_io_functions_t){.read = serve_libpcap});

    if (!stream)
        out_of_memory();
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    reader->block_left = reader->is_pcapng ? 0 : SIZE_MAX;
    reader->pcap = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, complaint);
    if (!reader->pcap) {
        (void)fclose(stream);
        if (strstr(complaint, "version"))
            give_up(reader, CAPTURE_REFUSED, "the capture's format is newer or older than libpcap reads: %s",
                    complaint);
        else if (!strstr(complaint, "no Interface Description")) /* which is a capture with no frames */
            explain_end(reader, complaint, "in its header");
        return;
    }

    const int link_type = reader->is_pcapng ? reader->interfaces.link_types[0] : pcap_datalink(reader->pcap);

    reader->status.link = link_type_name(link_type);
    reader->first_link = link_type;
    if (!reader->status.link && !reader->is_pcapng) {
        refuse_link(reader, link_type);
        stop(reader);
    }
}

struct capture_reader *capture_reader_adopt(FILE *stream)
{
    struct capture_reader *reader = must_calloc(1, sizeof *reader);
    size_t length;

    reader->input = input_create(stream);
    reader->status.compression = input_compression(reader->input);

    const uint8_t *head = input_peek(reader->input, FOREIGN_HEAD, &length);
    const char *why = why_no_capture(head, length);

    if (!why) {
        reader->is_pcapng = load_le32(head) == PCAPNG_MAGIC;
        start_libpcap(reader);
    } else if (length >= 8 || !blame_input(reader, "at its start")) {
        give_up(reader, CAPTURE_REFUSED, "%s", why);
    }
    if (reader->status.end == CAPTURE_CUT_OFF || reader->status.end == CAPTURE_DAMAGED)
        reader->status.end = CAPTURE_REFUSED;
    return reader;
}

struct capture_reader *capture_reader_open(const char *path)
{
    const int descriptor =
        strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    const int error = errno;

    if (descriptor >= 0 && !isatty(descriptor)) {
        FILE *stream = fdopen(descriptor, "rb");

        if (stream)
            return capture_reader_adopt(stream);
    }

    struct capture_reader *reader = must_calloc(1, sizeof *reader);

    if (descriptor < 0) {
        give_up(reader, CAPTURE_REFUSED, "cannot open it: %s", strerror(error));
    } else {
        give_up(reader, CAPTURE_REFUSED, "a capture must come from a file or a pipe that can be read");
        close(descriptor);
    }
    return reader;
}

void capture_reader_close(struct capture_reader *reader)
{
    stop(reader);
    if (reader->input)
        input_destroy(reader->input);
    free(reader);
}

static void finish(struct capture_reader *reader, const char *complaint)
{
    char where[48] = "before its first frame";

    if (reader->status.frames)
        (void)snprintf(where, sizeof where, "after frame %" PRIu64, reader->status.frames);
    explain_end(reader, complaint, where);
    if (!reader->status.link)
        refuse_link(reader, reader->first_link);
    stop(reader);
}

bool capture_reader_next(struct capture_reader *reader, struct judge_frame *frame)
{
    struct capture_status *status = &reader->status;
    struct pcap_pkthdr *header;
    const u_char *bytes;

    if (!reader->pcap)
        return false;

    const int result = pcap_next_ex(reader->pcap, &header, &bytes);

    if (result != 1) {
        finish(reader, result == PCAP_ERROR ? pcap_geterr(reader->pcap) : NULL);
        return false;
    }
    /* Seconds are cut to pcap's 32 bits, so that any two times have a difference that fits. */
    *frame = (struct judge_frame){
        .number = ++status->frames,
        .time_ns = (uint32_t)header->ts.tv_sec * NS_PER_S + (uint32_t)header->ts.tv_usec,
        .bytes = bytes,
        .length = header->caplen,
        .wire_length = header->len,
        .tap = reader->interfaces.current,
    };

    const int link_type = reader->is_pcapng ? interfaces_link_type(&reader->interfaces) : pcap_datalink(reader->pcap);
    const struct unwrapped unwrapped = unwrap(link_type, frame);

    if (!status->link)
        status->link = link_type_name(link_type);
    status->wrappings |= unwrapped.wrappings;
    status->lost_frames += unwrapped.lost_before;
    return true;
}

const struct capture_status *capture_reader_status(const struct capture_reader *reader)
{
    return &reader->status;
}
