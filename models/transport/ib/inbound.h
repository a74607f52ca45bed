/* The transport's front door: takes a packet that has passed the parser to its QP's requester or responder. */
#pragma once

#include "transport/ib/path.h"

/* Returns why the packet was discarded, if it was. The caller keeps the frame. */
enum reason ib_receive(struct chip *chip, const struct inbound_packet *packet, picos_t ready);
