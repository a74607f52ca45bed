# Work that is posted in ERR is flushed, behind all earlier work, and nothing goes on the wire. Programs drain a QP this
# way, and hang on a NIC whose fast path forgets the flush. Here that path is the push doorbell.
steps:
  - create_cq: {name: ca, at: a}
  - create_cq: {name: cb, at: b}
  - create_qp: {name: A, cq: ca, push: true}
  - create_qp: {name: B, cq: cb}
  - connect_qps: {qp: A, peer: B}
  - recv: {qp: A, size: 64, count: 2, wr_id: 1}
  - modify_qp: {qp: A, state: ERR}
  - send: {qp: A, size: 8, inline: true, wr_id: 99}
  - poll: {cq: ca, order: [1, 2, 99], status: WR_FLUSH_ERR}
  - poll: {cq: ca, count: 0}

expect:
  steps.7.completions.WR_FLUSH_ERR: 1
  hosts.a.counters.tx_packets: 0
