# The limit on unacknowledged packets must hold across the wrap of the 24-bit PSN. Soft-RoCE once compared it in 32 bits,
# and so never paused there. The scenario plays the responder, and holds its ACKs back.
nic: {send: {window: 129}}   # the oldest unacknowledged packet, and 128 beyond it
connections:
  - {name: q, from: a, to: b, scripted: b, psn: 0xfffff0, mtu: 256}

steps:
  - write:            {size: 33280}                                # 130 packets
  - expect_packet:    {opcode: write_first, psn: 0xfffff0}
  - expect_packet:    {opcode: write_middle, psn: 0xfffff1, count: 15}
  - expect_packet:    {opcode: write_middle, psn: 0, count: 0x70}
  - expect_packet:    {opcode: write_middle, psn: 0x70, ack_request: true}
  - expect_no_packet: {within: 100us}
  - inject:           {opcode: ack, psn: 0xfffff0}
  - expect_packet:    {opcode: write_last, psn: 0x71, within: 5us}
  - inject:           {opcode: ack, psn: 0x71}

expect:
  steps.0.completions.SUCCESS: 1
