# A message that is sent again must be cut into the same packets. The retransmit buffer of an RTL stack once lost the
# boundaries between them. The scenario plays the responder, and asks for each part again.
connections:
  - {name: q, from: a, to: b, scripted: b, mtu: 4096}

steps:
  - write:         {size: 8KiB, count: 2}
  - expect_packet: {opcode: write_first, psn: 0, dma_length: 8192, size: 4096}
  - expect_packet: {opcode: write_last, psn: 1, size: 4096}
  - expect_packet: {opcode: write_first, psn: 2, dma_length: 8192, size: 4096}
  - expect_packet: {opcode: write_last, psn: 3, size: 4096}
  - inject:        {opcode: ack, psn: 0, syndrome: sequence_nak}
  - expect_packet: {opcode: write_first, psn: 0, dma_length: 8192, size: 4096}
  - expect_packet: {opcode: write_last, psn: 1, size: 4096}
  - expect_packet: {opcode: write_first, psn: 2, dma_length: 8192, size: 4096}
  - expect_packet: {opcode: write_last, psn: 3, size: 4096}
  - inject:        {opcode: ack, psn: 3, syndrome: sequence_nak}   # from the middle of a message
  - expect_packet: {opcode: write_last, psn: 3, size: 4096}
  - inject:        {opcode: ack, psn: 3}

expect:
  steps.0.completions.SUCCESS: 2
