/* Paths and their timeouts, between this host's view and a message's. All times here are codes. */
#pragma once

#include "cm/cm.h"

#define CM_MAX_TIME_CODE 31

/* A path, and the ACK timeout that our QP uses on it. */
struct cm_timed_path {
    struct cm_path path;
    uint8_t ack_timeout;
};

/* The code that covers a round trip and the other side's ACK delay. */
uint8_t cm_ack_timeout(uint8_t ack_delay, uint8_t packet_lifetime);

bool cm_path_is_valid(const struct cm_path *path);
struct cm_wire_path cm_path_to_wire(const struct cm_path *path, uint8_t own_ack_delay);
bool cm_wire_path_is_given(const struct cm_wire_path *wire);

/* The way back to a packet's sender. */
struct cm_address cm_return_address(const struct cm_address *from);

/* The path that a peer proposes in a packet from `from`. */
struct cm_timed_path cm_path_from_wire(const struct cm_wire_path *wire, const struct cm_address *from);
