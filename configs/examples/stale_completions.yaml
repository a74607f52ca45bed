# A QP that is reset takes its unread completions with it, or they would be read in its next life. Two QPs share a CQ
# that holds A1, B1 and A2. After A has gone through RESET, only B1 is left.
steps:
  - create_cq: {name: shared, at: a}
  - create_cq: {name: far, at: b}
  - create_qp: {name: A, cq: shared}
  - create_qp: {name: B, cq: shared}
  - create_qp: {name: A_peer, cq: far}
  - create_qp: {name: B_peer, cq: far}
  - connect_qps: {qp: A, peer: A_peer}
  - connect_qps: {qp: B, peer: B_peer}
  - write: {qp: A, size: 8, wr_id: 0xa1}
  - write: {qp: B, size: 8, wr_id: 0xb1}
  - write: {qp: A, size: 8, wr_id: 0xa2}
  - wait: all
  - modify_qp: {qp: A, state: RESET}
  - modify_qp: {qp: A_peer, state: RESET}
  - connect_qps: {qp: A, peer: A_peer}
  - poll: {cq: shared, order: [0xb1]}
  - poll: {cq: shared, count: 0}

expect:
  steps.15.polled.0.qp: B
  hosts.a.counters.tx_packets: 3
