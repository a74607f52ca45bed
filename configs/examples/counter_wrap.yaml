# Every counter that the driver and the NIC share starts two short of its wrap, and so does the PSN. A driver that mixes
# counters of different widths would wait for ever here, instead of after days.
short_of_wrap: 2

connections:
  - {name: q, from: a, to: b, psn: 0xfffffe}

steps:
  - send: {size: 64, count: 4}
  - wait: all
  - query: {conn: q}

expect:
  steps.0.completions.SUCCESS: 4
  steps.2.sq_psn: 2
  hosts.b.counters.recv_completions: 4
