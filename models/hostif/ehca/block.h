/* eHCA's control block and update mask, to and from a QP's attributes. Pure functions; any bytes are safe. */
#pragma once

#include "context/qp_attrs.h"
#include "hostif/ehca/block_layout.h"
#include "hostif/verdict.h"

/* Sets the fields of `attrs` that `update_mask` names, and returns them as a mask of enum qp_field. The block holds
 * only the indices of the P_Key and source GID; their values are left to the caller. */
uint64_t ehca_decode_block(const uint8_t block[EHCA_BLOCK_BYTES], uint64_t update_mask, struct qp_attrs *attrs,
                           struct verdict *verdict);

/* `icid` is the QP's even one. */
void ehca_encode_block(const struct qp_attrs *attrs, uint32_t icid, uint8_t block[EHCA_BLOCK_BYTES]);

/* The time that a timeout code of 0 to 31 stands for; 0 waits for ever. */
picos_t ehca_ack_timeout(uint8_t code);
