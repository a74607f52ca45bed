#include "wire/offload.h"

#include "base/bytes.h"
#include "base/util.h"
#include "wire/layout.h"

enum {
    TCP_SEQUENCE = 4,
    TCP_HEADER_WORDS = 12,
    TCP_FLAGS = 13,
    TCP_FIN = 0x01,
    TCP_PSH = 0x08,
    TCP_CWR = 0x80,
    GRE_CHECKSUM_END = 6,
};

static bool find_segment_headers(struct offload_job *job)
{
    const struct inet_headers *inner = &job->inner;

    job->outer = inet_find_headers(job->bytes, job->length);
    job->inner = job->offloads.tunnel ? inet_find_tunnelled(job->bytes, job->length, &job->outer) : job->outer;
    if (inner->protocol != NEXT_HEADER_TCP || inner->transport + TCP_LENGTH > job->length)
        return false;
    job->position = job->header_length = inner->transport + 4U * (job->bytes[inner->transport + TCP_HEADER_WORDS] >> 4);
    return job->offloads.mss && job->header_length >= inner->transport + TCP_LENGTH && job->header_length < job->length;
}

bool offload_begin(struct offload_job *job, const struct offloads *offloads, const uint8_t *bytes, uint32_t length)
{
    *job = (struct offload_job){.offloads = *offloads, .bytes = bytes, .length = length};
    if (!offloads->segment || find_segment_headers(job))
        return true;
    *job = (struct offload_job){0};
    return false;
}

static uint32_t next_payload(const struct offload_job *job)
{
    const uint32_t left = job->length - job->position;

    return job->offloads.segment ? MIN(left, job->offloads.mss) : left;
}

static uint32_t tag_length(const struct offload_job *job)
{
    return job->offloads.insert_vlan ? VLAN_LENGTH : 0;
}

uint32_t offload_next_length(const struct offload_job *job)
{
    return job->position == job->length ? 0 : tag_length(job) + job->header_length + next_payload(job);
}

static void renumber_ip(uint8_t *frame, uint32_t length, const struct inet_headers *headers, uint32_t segment)
{
    uint8_t *ip = frame + headers->network;

    if (headers->version == 6) {
        store_be16(ip + 4, (uint16_t)(length - headers->network - GRH_LENGTH));
        return;
    }
    store_be16(ip + 2, (uint16_t)(length - headers->network));
    store_be16(ip + 4, (uint16_t)(load_be16(ip + 4) + segment));
}

static void renumber_segment(const struct offload_job *job, uint8_t *frame, uint32_t length)
{
    uint8_t *tcp = frame + job->inner.transport;

    renumber_ip(frame, length, &job->inner, job->segments);
    if (job->offloads.tunnel)
        renumber_ip(frame, length, &job->outer, job->segments);
    if (job->outer.protocol == NEXT_HEADER_UDP)
        store_be16(frame + job->outer.transport + 4, (uint16_t)(length - job->outer.transport));
    store_be32(tcp + TCP_SEQUENCE, load_be32(tcp + TCP_SEQUENCE) + job->position - job->header_length);
    if (job->segments)
        tcp[TCP_FLAGS] &= (uint8_t)~TCP_CWR;
    if (job->position + next_payload(job) < job->length)
        tcp[TCP_FLAGS] &= (uint8_t) ~(TCP_FIN | TCP_PSH);
}

static void fill_plain_checksum(uint8_t *bytes, uint32_t length, uint32_t offset)
{
    store_be16(bytes + offset, 0);
    store_be16(bytes + offset, inet_checksum(bytes, length));
}

static void fill_transport_checksum(uint8_t *frame, const struct inet_headers *headers)
{
    const uint32_t offset = inet_checksum_offset(headers), length = headers->end - headers->transport;
    uint8_t *header = frame + headers->transport;

    if (headers->protocol == NEXT_HEADER_GRE && length >= GRE_CHECKSUM_END && header[0] & GRE_HAS_CHECKSUM)
        fill_plain_checksum(header, length, GRE_CHECKSUM_END - 2);
    if (!offset)
        return;
    store_be16(frame + offset, 0);

    const uint16_t checksum = inet_transport_checksum(frame, headers);

    /* To UDP, 0 means that there is none. */
    store_be16(frame + offset, checksum || headers->protocol == NEXT_HEADER_TCP ? checksum : UINT16_MAX);
}

static void fill_layer(uint8_t *frame, const struct inet_headers *headers, bool ip, bool transport)
{
    if (ip && headers->version == 4)
        fill_plain_checksum(frame + headers->network, headers->transport - headers->network, IPV4_CHECKSUM_OFFSET);
    if (transport)
        fill_transport_checksum(frame, headers);
}

static void fill_checksums(const struct offloads *offloads, uint8_t *frame, uint32_t length)
{
    const struct inet_headers outer = inet_find_headers(frame, length);
    const struct inet_headers inner = offloads->tunnel ? inet_find_tunnelled(frame, length, &outer) : outer;

    fill_layer(frame, &inner, offloads->ip_checksum, offloads->transport_checksum);
    if (offloads->tunnel)
        fill_layer(frame, &outer, offloads->outer_ip_checksum, offloads->outer_transport_checksum);
}

void offload_write_next(struct offload_job *job, uint8_t *frame)
{
    const uint32_t payload = next_payload(job), length = job->header_length + payload;
    uint8_t *untagged = frame + tag_length(job);

    memcpy(untagged, job->bytes, job->header_length);
    memcpy(untagged + job->header_length, job->bytes + job->position, payload);
    if (job->offloads.segment)
        renumber_segment(job, untagged, length);
    fill_checksums(&job->offloads, untagged, length);
    if (job->offloads.insert_vlan) {
        memmove(frame, untagged, ETHERTYPE_OFFSET);
        store_be16(frame + ETHERTYPE_OFFSET, ETHERTYPE_OF_VLAN);
        store_be16(frame + ETHERTYPE_OFFSET + 2, job->offloads.vlan_tci);
    }
    job->position += payload;
    job->segments++;
}
