# An RNR wait must not be cut short by the ACK timer, which here is five times shorter. Soft-RoCE's two timers once
# shared a flag, so its early retries used up rnr_retry.
connections:
  - {name: q, from: a, to: b, psn: 7, receives: manual, min_rnr_timer: 14, timeout: 6, rnr_retry: 2}

steps:
  - send:             {size: 64}
  - expect_packet:    {from: a, opcode: send_only, psn: 7}
  - expect_packet:    {from: b, opcode: ack, psn: 7, syndrome: 0x2e}                      # RNR NAK: wait 1.28 ms
  - expect_packet:    {from: a, opcode: send_only, psn: 7, after: 1.28ms, within: 1.29ms}
  - expect_packet:    {from: b, opcode: ack, psn: 7, syndrome: 0x2e}
  - expect_no_packet: {from: a, within: 720us}
  - recv:             {size: 64}                                                          # at 2 ms
  - expect_packet:    {from: a, opcode: send_only, psn: 7, after: 560us, within: 570us}
  - expect_packet:    {from: b, opcode: ack, psn: 7, syndrome: ack, msn: 1}

expect:
  hosts.a.retries.rnr_nak: 2
  hosts.a.retries.ack_timeout: 0
