/* The qed byte formats of the data path: work requests in, completions out. Pure functions; any bytes are safe. */
#pragma once

#include "base/reason.h"
#include "context/work.h"
#include "hostif/qed/ring_layout.h"

/* How many elements the request takes that begins with `first`; 0 if no request can be that size. */
unsigned qed_send_elements(const uint8_t *first);
unsigned qed_receive_elements(const uint8_t *first);
unsigned qed_srq_elements(const uint8_t *first);

/* Each takes all of a request's elements in one piece. `datagram` says that the QP is UD. */
enum reason qed_decode_send(const uint8_t *elements, bool datagram, struct work_request *request);
void qed_decode_receive(const uint8_t *elements, struct receive_request *request);
void qed_decode_srq(const uint8_t *elements, struct receive_request *request);

/* The pair of producers that the host keeps in its own memory for an SRQ, and the count of requests in it. */
uint32_t qed_decode_srq_producers(const uint8_t *producers);

void qed_encode_cqe(const struct completion *completion, bool phase, uint8_t cqe[QED_CQE_BYTES]);
