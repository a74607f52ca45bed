# A send error on UD stops only the send queue: the QP enters SQE and goes on receiving. As on eHCA, the requests
# behind the faulty one stay in the ring, and are flushed when the QP is moved back to RTS.
connections:
  - {name: q, from: a, to: b, transport: ud}

steps:
  - send: {size: 64}
  - send: {size: 5000, status: LOC_LEN_ERR}   # more than the port's MTU
  - send: {size: 64, count: 3, status: WR_FLUSH_ERR}
  - wait: 20us
  - query: {conn: q}
  - send: {from: b, size: 64}
  - modify_qp: {conn: q, cur_state: SQE, state: RTS}
  - send: {size: 100}

expect:
  steps.0.completions.SUCCESS: 1
  steps.1.completions.LOC_LEN_ERR: 1
  steps.2.completions.WR_FLUSH_ERR: 3
  steps.2.end_ps: {min: 20us}
  steps.4.state: SQE
  hosts.a.counters.recv_completions: 1
  hosts.b.counters.recv_bytes: 244   # 64 and 100, each after 40 bytes for the GRH
