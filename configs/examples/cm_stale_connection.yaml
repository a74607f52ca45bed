# The client reboots, and connects with the QP number that it had before. The server still has a connection to that QP,
# and could not tell its old packets from new ones. So it rejects the request as stale and ends the old connection.
# The client's second attempt succeeds.
connections:
  - {name: q, from: a, to: b, setup: cm}

steps:
  - send: {size: 1KiB, count: 4}
  - wait: all
  - reboot: {host: a}
  - expect_cm_state: {at: b, state: ESTABLISHED}
  - connect: {}
  - expect_cm_event: {at: a, type: REJECTED, reason: 10}
  - expect_cm_state: {at: a, state: TIMEWAIT}
  - expect_cm_event: {at: b, type: DISCONNECTED}
  - connect: {}
  - send: {size: 1KiB, count: 4}

expect:
  hosts.b.cm.ignored.cm_stale: 1
  hosts.b.cm.sent.DREQ: 1
  hosts.b.counters.recv_completions: 8
