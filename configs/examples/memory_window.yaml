# Keys that work requests make and take back. A fast region is registered, a window opens part of it to the peer, and
# once the window's key has been invalidated the same WRITE is refused.
steps:
  - create_cq: {name: ca, at: a}
  - create_cq: {name: cb, at: b}
  - create_qp: {name: A, cq: ca}
  - create_qp: {name: B, cq: cb}
  - connect_qps: {qp: A, peer: B}
  - create_mr: {name: region, at: b, size: 64KiB, fast: true}
  - create_mw: {name: window, at: b}
  - fast_register: {qp: B, mr: region, access: [local_write, mw_bind], wr_id: 1}
  - bind: {qp: B, mw: window, mr: region, size: 4KiB, access: remote_write, wr_id: 2}
  - poll: {cq: cb, order: [1, 2]}
  - write: {qp: A, size: 4KiB, remote: window}
  - poll: {cq: ca}
  - invalidate: {qp: B, mw: window}
  - poll: {cq: cb}
  - write: {qp: A, size: 4KiB, remote: window}
  - poll: {cq: ca, status: REM_ACCESS_ERR}
  - expect_event: {type: QP_ACCESS_ERR, qp: B}

expect:
  steps.10.completions.SUCCESS: 1
  hosts.b.naks_sent.key_invalidated: 1
