# Pausing a send queue in mid-traffic. In SQD the QP finishes the requests that it has begun, raises SQ_DRAINED and
# starts no more, so its attributes can change. Back in RTS it goes on where it stopped.
connections:
  - {name: q, from: a, to: b}

steps:
  - write: {size: 1MiB, count: 8}
  - wait: 20us
  - modify_qp: {state: SQD, notify_drained: true}
  - query: {conn: q}
  - expect_event: {type: SQ_DRAINED, conn: q}
  - query: {conn: q}
  - modify_qp: {state: SQD, retry_cnt: 3}
  - wait: 1ms
  - modify_qp: {state: RTS}

expect:
  steps.0.completions.SUCCESS: 8
  steps.0.end_ps: {min: 1ms}
  steps.2.commands: MODIFY_QP   # only the requester's half
  steps.3.draining: true
  steps.5.draining: false
  steps.5.state: SQD
  hosts.a.event_counts.SQ_DRAINED: 1
