# A WRITE to a read-only region. Linux raises no event (R6).
steps:
  - create_cq: {name: sends, at: a}
  - create_cq: {name: ca, at: a}
  - create_cq: {name: cb, at: b}
  - create_qp: {name: A, cq: sends, recv_cq: ca}
  - create_qp: {name: B, cq: cb}
  - connect_qps: {qp: A, peer: B, mtu: 1024, sq_psn: 0x100, rq_psn: 0x2000, timeout: 18}
  - create_mr: {name: region, at: b, size: 4KiB, access: [local_write, remote_read]}
  - recv: {qp: B, size: 16KiB}
  - recv: {qp: A, size: 16KiB}
  - read: {qp: A, size: 8, remote: region}
  - poll: {cq: sends}
  - write: {qp: A, size: 8, remote: region}
  - poll: {cq: sends, status: REM_ACCESS_ERR}
  - poll: {cq: ca, status: WR_FLUSH_ERR}
  - poll: {cq: cb, status: WR_FLUSH_ERR}
  - expect_event: {type: QP_ACCESS_ERR, qp: B}
