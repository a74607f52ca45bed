/* The fields of what lies in the data path's rings: work requests, buffer descriptors and completions. Any bytes are
 * safe. */
#pragma once

#include "fields/fields.h"
#include "hostif/qed/ring_layout.h"

enum request_kind {
    REQUEST_SEND,
    REQUEST_RECEIVE,
    REQUEST_SHARED_RECEIVE,
};

/* The size of the request that begins with this element; 0 if it is malformed. */
uint32_t request_bytes(enum request_kind kind, const uint8_t first[QED_ELEMENT_BYTES]);

/* Takes all of the request's bytes, and names its fields "wqe[index].*". */
void fields_of_request(struct fields *fields, enum request_kind kind, const uint8_t *elements, uint32_t index);

void fields_of_cqe(struct fields *fields, const uint8_t cqe[QED_CQE_BYTES]);

/* Of QP 1 and of the Ethernet function. A descriptor has 8 or 16 bytes. */
void fields_of_descriptor(struct fields *fields, const uint8_t *descriptor, uint32_t length);
void fields_of_qp1_cqe(struct fields *fields, const uint8_t cqe[QED_CQE_BYTES]);
void fields_of_ethernet_cqe(struct fields *fields, const uint8_t cqe[QED_CQE_BYTES]);
