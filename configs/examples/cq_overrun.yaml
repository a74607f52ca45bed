# A CQ is shrunk to 4 entries while 8 requests are in flight, and nobody polls. The fifth completion raises CQ_ERR and
# overwrites nothing. On real hardware this is a race; here it ends the same way every time.
steps:
  - create_cq: {name: ca, at: a, entries: 16, exact: true}
  - create_cq: {name: cb, at: b}
  - create_qp: {name: A, cq: ca}
  - create_qp: {name: B, cq: cb}
  - connect_qps: {qp: A, peer: B}
  - write: {qp: A, size: 1MiB, count: 8, wr_id: 1}
  - resize_cq: {cq: ca, entries: 4}
  - expect_event: {type: CQ_ERR, cq: ca}
  - poll: {cq: ca, order: [1, 2, 3, 4]}
  - poll: {cq: ca, count: 0}

expect:
  steps.6.capacity: 4
  hosts.a.event_counts.CQ_ERR: 1
