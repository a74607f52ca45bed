# Nothing that `a` sends arrives. Its timer runs out 1 + retry_cnt times, and then the request fails.
connections:
  - {name: q, from: a, to: b, timeout: 8, retry_cnt: 3}  # 4.096 us x 2^8 = 1.05 ms

faults:
  - drop: {from: a, times: all}

steps:
  - write: {size: 64, status: RETRY_EXC_ERR}

expect:
  hosts.a.counters.tx_packets: 4
  hosts.a.retries.ack_timeout: 3
  steps.0.latency_ns.min: {min: 4.19ms, max: 4.25ms}
