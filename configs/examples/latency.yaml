# The latency of each operation, one request at a time, from the start of the post to the end of the poll.
# Inline data saves a trip across PCIe. Each step's first request may be slower: it finds the NIC's caches cold.
connections:
  - {name: q, from: a, to: b}

steps:
  - write: {size: 8, count: 100, depth: 1}
  - wait: all
  - write: {size: 8, count: 100, depth: 1, inline: true}
  - wait: all
  - send: {size: 8, count: 100, depth: 1}
  - wait: all
  - read: {size: 8, count: 100, depth: 1}
  - wait: all
  - fetch_add: {add: 1, count: 100, depth: 1}

expect:
  steps.0.latency_ns.p50: {min: 1us, max: 5us}  # the cable alone takes 500 ns each way
  steps.8.last_value: 99
  hosts.b.counters.recv_completions: 100
