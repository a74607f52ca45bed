/* Reads a capture, pcap or pcapng, plain or compressed, as a stream of frames for the judge, with every wrapping that a
 * tap or a tunnel added taken off. Any bytes are safe input, and memory does not grow with the file.
 * Ownership: a frame's bytes are borrowed until the next call. */
#pragma once

#include <stdio.h>

#include "judge/judge.h"

enum capture_end {
    CAPTURE_WHOLE,   /* no problem so far */
    CAPTURE_CUT_OFF, /* it stops inside a record; the frames before that are good */
    CAPTURE_DAMAGED, /* a record or the compression makes no sense; nothing after it can be read */
    CAPTURE_REFUSED, /* missing, empty, without a whole header, not a capture, or of a link type that we cannot read */
    CAPTURE_READ_ERROR, /* the system failed */
};

struct capture_status {
    enum capture_end end;
    char problem[400];       /* in words, without the file's name; empty while the capture is whole */
    const char *link;        /* such as "Ethernet"; NULL if the header could not be read */
    const char *compression; /* "gzip", "xz" or "zstd", or NULL */
    uint64_t frames;         /* read so far */
    uint64_t lost_frames;    /* that the capturing card says it dropped; only ERF tells */
    unsigned wrappings;      /* the WRAPPING_BITs of capture/unwrap.h that any frame had */
};

struct capture_reader;

/* Neither fails: after a problem there are no frames, and the status says why. The path "-" is standard input. */
struct capture_reader *capture_reader_open(const char *path);
struct capture_reader *capture_reader_adopt(FILE *stream); /* closes the stream in the end */
void capture_reader_close(struct capture_reader *reader);

/* Gives every frame, so that numbers are Wireshark's. One that cannot hold RDMA may have no bytes. False at the end. */
bool capture_reader_next(struct capture_reader *reader, struct judge_frame *frame);

const struct capture_status *capture_reader_status(const struct capture_reader *reader);
