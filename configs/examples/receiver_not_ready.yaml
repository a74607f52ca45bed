# A SEND that finds no receive posted draws an RNR NAK. The requester waits as long as the NAK asks and tries again,
# until the receiver catches up.
#
# Try: --set connections.0.rnr_retry=2, and the SEND fails with RNR_RETRY_EXC_ERR.
connections:
  - {name: q, from: a, to: b, receives: manual, min_rnr_timer: 2}  # 20 us

steps:
  - send: {size: 100}
  - wait: 100us
  - recv: {size: 4KiB}

expect:
  hosts.b.naks_sent.no_receive: {min: 4, max: 5}
  hosts.b.counters.recv_bytes: 100
  steps.0.latency_ns.min: {min: 100us}
