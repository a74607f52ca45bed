# A QP that is connected again must start from its new PSN. An FPGA engine once loaded the PSN only for its first
# connection, and its peer took all later packets for duplicates.
connections:
  - {name: q, from: a, to: b}

steps:
  - write:         {size: 8, count: 10}
  - expect_packet: {from: a, opcode: write_only, psn: 0, count: 10}
  - wait: all
  - modify_qp:     {at: a, state: RESET}
  - modify_qp:     {at: b, state: RESET}
  - modify_qp:     {at: a, state: INIT}
  - modify_qp:     {at: b, state: INIT}
  - modify_qp:     {at: a, state: RTR}
  - modify_qp:     {at: b, state: RTR, rq_psn: 0x1000}
  - modify_qp:     {at: a, state: RTS, sq_psn: 0x1000}
  - write:         {size: 8}
  - expect_packet: {from: a, opcode: write_only, psn: 0x1000}      # not 10
  - expect_packet: {from: b, opcode: ack, psn: 0x1000, syndrome: ack, msn: 1, skip: true}

expect:
  hosts.b.drops.duplicate: 0
