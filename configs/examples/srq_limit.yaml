# An SRQ's limit warns once that it is running low: when fewer receives than the limit are left. It is then 0 again.
steps:
  - create_cq: {name: ca, at: a}
  - create_cq: {name: cb, at: b}
  - create_srq: {name: pool, at: b, entries: 8}
  - create_qp: {name: A, cq: ca}
  - create_qp: {name: B, cq: cb, srq: pool}
  - connect_qps: {qp: A, peer: B}
  - recv: {srq: pool, size: 64, count: 8}
  - modify_srq: {srq: pool, limit: 4}
  - send: {qp: A, size: 64, count: 4}
  - expect_no_event: {srq: pool}
  - send: {qp: A, size: 64, count: 3}
  - expect_event: {type: SRQ_LIMIT_REACHED, srq: pool}
  - poll: {cq: cb, count: 7}
  - query: {srq: pool}

expect:
  steps.7.limit: 4
  steps.13.limit: 0
  hosts.b.event_counts.SRQ_LIMIT_REACHED: 1
