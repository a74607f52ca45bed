# A datagram that does not fit its receive is dropped, and the QP goes on. Soft-RoCE once took it for a bad work request,
# so that anyone could put a UD QP in error. 40 bytes of each receive are kept for the GRH.
connections:
  - {name: q, from: a, to: b, transport: ud, receives: manual}

steps:
  - recv:          {size: 295}
  - recv:          {size: 296}
  - send:          {size: 256}                                 # one byte too long for the first
  - expect_packet: {opcode: send_only, size: 256, psn: 0}
  - send:          {size: 255}                                 # the QP and that receive are still usable
  - send:          {size: 256}
  - wait: all
  - query:         {at: b}

expect:
  hosts.b.drops.receive_too_short: 1
  hosts.b.counters.qp_errors: 0
  steps.0.bytes: 295
  steps.1.bytes: 296
  steps.7.state: RTS
