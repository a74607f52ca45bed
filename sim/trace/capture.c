#include "trace/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/util.h"
#include "io/output_file.h"
#include "trace/sent_order.h"

#define SNAP_LENGTH         65535
#define NS_PER_S            UINT64_C(1000000000)
#define ERF_HEADER_LENGTH   16
#define ERF_TYPE_INFINIBAND 21
#define ERF_VARYING_LENGTH  0x04 /* a flag, beside the number of the interface */

struct capture {
    struct sent_order order;
    picos_t origin;
    struct output_file file;
    FILE *stream; /* until the dumper takes it over */
    pcap_dumper_t *dumper;
    enum link_layer link;
    int error;
};

/* The link type is that of the first frame, so the file's header waits for it. */
static void start_file(struct capture *capture, enum link_layer link)
{
    pcap_t *format = pcap_open_dead_with_tstamp_precision(link == LINK_INFINIBAND ? DLT_ERF : DLT_EN10MB, SNAP_LENGTH,
                                                          PCAP_TSTAMP_PRECISION_NANO);

    if (!format)
        out_of_memory();
    capture->link = link;
    capture->dumper = pcap_dump_fopen(format, capture->stream);
    capture->stream = NULL; /* libpcap has it now, and closes it on failure */
    pcap_close(format);
    if (!capture->dumper)
        capture->error = EIO;
}

/* In the frame's headroom. The time is in seconds, with 32 bits of fraction, rounded up so that it reads back as the
 * same nanosecond. */
static void prepend_erf_header(struct frame *frame, const struct timeval *time, uint8_t port)
{
    uint8_t *header = frame->bytes - ERF_HEADER_LENGTH;

    store_le64(header, (uint64_t)time->tv_sec << 32 | DIV_ROUND_UP((uint64_t)time->tv_usec << 32, NS_PER_S));
    header[8] = ERF_TYPE_INFINIBAND;
    header[9] = ERF_VARYING_LENGTH | port;
    store_be16(header + 10, (uint16_t)(ERF_HEADER_LENGTH + frame->length));
    store_be16(header + 12, 0); /* records lost */
    store_be16(header + 14, (uint16_t)frame->length);
    frame->bytes = header;
    frame->length += ERF_HEADER_LENGTH;
}

static void write_record(struct sent_order *order, struct frame *frame, picos_t time, uint8_t port)
{
    struct capture *capture = CONTAINER_OF(order, struct capture, order);
    picos_t since_origin = time_max(time - capture->origin, 0);
    struct pcap_pkthdr header = {
        .ts = {.tv_sec = since_origin / PICOS_PER_S, .tv_usec = since_origin % PICOS_PER_S / PICOS_PER_NS}};

    if (capture->stream)
        start_file(capture, frame->link);
    if (capture->error)
        return;
    if (capture->link == LINK_INFINIBAND)
        prepend_erf_header(frame, &header.ts, port);
    header.caplen = header.len = frame->length;
    pcap_dump((u_char *)capture->dumper, &header, frame->bytes);
    if (ferror(pcap_dump_file(capture->dumper)))
        capture->error = errno;
}

/* libpcap closes the stream that it is given, so it gets one of its own on the same file. */
static int open_stream(struct capture *capture)
{
    int descriptor = fcntl(fileno(capture->file.stream), F_DUPFD_CLOEXEC, 0);

    if (descriptor < 0)
        return errno;

    capture->stream = fdopen(descriptor, "wb");
    if (!capture->stream)
        out_of_memory();
    return 0;
}

int capture_open(struct capture **capture, const char *path, const struct sched *sched, struct observer *observer)
{
    struct capture *opened = must_calloc(1, sizeof *opened);
    int error = output_file_open(&opened->file, path);

    opened->order.show = write_record;
    sent_order_start(&opened->order, sched, observer);
    if (!error)
        error = open_stream(opened);
    if (error)
        capture_discard(opened);
    *capture = error ? NULL : opened;
    return error;
}

void capture_set_origin(struct capture *capture, picos_t origin)
{
    capture->origin = origin;
}

int capture_error(const struct capture *capture)
{
    return capture->error;
}

/* Writes the frames that still wait, and lets go of all but the file. */
static void finish(struct capture *capture)
{
    sent_order_stop(&capture->order);
    if (capture->stream)
        start_file(capture, LINK_ETHERNET);
    if (capture->dumper) {
        if (pcap_dump_flush(capture->dumper) && !capture->error)
            capture->error = errno;
        pcap_dump_close(capture->dumper);
    }
}

int capture_commit(struct capture *capture)
{
    finish(capture);

    int error = capture->error ? capture->error : output_file_commit(&capture->file);

    output_file_discard(&capture->file);
    free(capture);
    return error;
}

void capture_discard(struct capture *capture)
{
    if (!capture)
        return;
    finish(capture);
    output_file_discard(&capture->file);
    free(capture);
}
