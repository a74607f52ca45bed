/* One record of a trace: something that crossed a NIC's host port or wire port, or a piece of configuration.
 * docs/trace-format.md has the bytes. The numbers of kinds, and the order of each kind's fields, are part of the
 * format: new ones go at the end. Time: picoseconds since power-on, never decreasing through a trace. Users count from
 * RECORD_ORIGIN's `at`; all before that record is set-up. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/time.h"

/* Each lists its fields, besides `host` and `time`. Inputs to a NIC also have `early`. */
enum record_kind {
    /* A trace begins with one START, then a HOST for each host in turn, each followed by its SETTINGs. */
    RECORD_START = 1, /* count: hosts; payload; link; digests_crcs; data: the version of the program that wrote it */
    RECORD_HOST = 2,  /* data: its name */
    RECORD_SETTING =
        3, /* value; data: a profile's key, such as "pcie.lanes". Bytes, counts or ps; "clock" is a period */
    RECORD_ORIGIN = 4, /* at: time 0 for users */
    /* Inputs */
    RECORD_PLUG = 5,          /* port, value: bits per second */
    RECORD_OUTAGE = 6,        /* port, at, until */
    RECORD_FAULT = 7,         /* index, point, action, fault_kind, nth, count: times, value: delay. See `index` */
    RECORD_WRAP = 8,          /* index: enum wrapping_counter; value: how far short of its wrap it starts */
    RECORD_CONFIG_READ = 9,   /* address, size; value is the NIC's answer */
    RECORD_CONFIG_WRITE = 10, /* address, size, value */
    RECORD_BAR_READ = 11,     /* bar, address, size; value is the NIC's answer */
    RECORD_BAR_WRITE =
        12,               /* bar, address, size, value, at: when the CPU issues it; until: when the NIC lets it go on */
    RECORD_HASTEN = 13,   /* a checker has asked for the payload that is still crossing PCIe */
    RECORD_FRAME_IN = 14, /* port, link, hollow, at: its last bit; data */
    /* Outputs */
    RECORD_DMA_READ = 15,  /* address, size, purpose, refusal; data is the host's answer, and empty if refused */
    RECORD_DMA_WRITE = 16, /* address, purpose, refusal; data */
    RECORD_INTERRUPT = 17, /* value: the vector */
    RECORD_FRAME_OUT = 18, /* port, link, hollow, at: its first bit; repeat; data */
    /* Others */
    RECORD_EXCUSE = 19,   /* index: a QP's number; value: its pause. Its retry is free, as it waits for real software */
    RECORD_INJECTED = 20, /* port, link, at, address and size: where its payload lies; data. No NIC sent this frame */
    RECORD_DIGEST = 21,   /* value: the run's digest up to here */
    RECORD_FAILURE = 22,  /* data: one of the run's failures, in words */
    RECORD_END = 23,      /* verdict; halted. A trace without one was cut off */
    RECORD_KIND_LIMIT
};

enum record_payload {
    RECORD_PAYLOAD_MOVED,
    RECORD_PAYLOAD_ZEROS,
    RECORD_PAYLOAD_HOLLOW,
};

enum record_refusal {
    RECORD_ACCEPTED,
    RECORD_REFUSED,
    RECORD_PROGRAM_GONE,
};

enum record_verdict {
    RECORD_NO_VERDICT, /* the run was interrupted */
    RECORD_PASSED,
    RECORD_FAILED,
};

#define RECORD_MAX_DATA  (1U << 24)
#define RECORD_MAX_HOSTS 65536

/* Fields that a kind does not have are 0. The reader vouches only for `kind`, `host`, `time` and the order of the first
 * records: any other number may be anything. */
struct record {
    enum record_kind kind;
    uint32_t host; /* 0 where it concerns none */
    picos_t time;
    uint64_t early;     /* the input came before the NIC's steps of this instant, not after them */
    uint64_t at, until; /* times; `until` may be TIME_NEVER */
    uint64_t port, bar, address, size, value, count;
    uint64_t index;   /* of a fault: the next adds one; an earlier one changes that fault's `count` */
    uint64_t purpose; /* enum dma_purpose */
    uint64_t refusal; /* enum record_refusal */
    uint64_t link;    /* enum link_layer */
    uint64_t hollow;  /* the payload is stored as zeros, and the CRCs are zero unless damaged */
    uint64_t repeat;  /* a retransmission */
    uint64_t point, action, nth;
    uint64_t fault_kind; /* host_fault's `kind` plus 1, so that 0 is any */
    uint64_t payload;    /* enum record_payload */
    uint64_t digests_crcs;
    uint64_t verdict;    /* enum record_verdict */
    uint64_t halted;     /* the RTL stopped the run part of the way through its last instant */
    const uint8_t *data; /* texts do not end with a NUL */
    uint32_t length;
};

struct record_field {
    const char *name; /* NULL ends the list */
    size_t offset;    /* of a uint64_t in struct record */
    bool from_now;    /* a time, which is stored as its distance from the record's */
};

#define RECORD_MAX_FIELDS 8

struct record_layout {
    const char *name;                                  /* such as "dma_read" */
    struct record_field fields[RECORD_MAX_FIELDS + 1]; /* in the order in which they are stored */
};

const struct record_layout *record_layout(enum record_kind kind);

static inline uint64_t record_get(const struct record *record, const struct record_field *field)
{
    return *(const uint64_t *)(const void *)((const char *)record + field->offset);
}

static inline bool record_is_input(enum record_kind kind)
{
    return kind >= RECORD_PLUG && kind <= RECORD_FRAME_IN;
}

static inline bool record_is_output(enum record_kind kind)
{
    return kind >= RECORD_DMA_READ && kind <= RECORD_FRAME_OUT;
}

/* Wherever records go: a file, or a comparison. The record is borrowed for the length of the call. */
struct record_sink {
    void (*take)(struct record_sink *sink, const struct record *record);
};
