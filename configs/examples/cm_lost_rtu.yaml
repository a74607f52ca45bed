# The RTU is lost. `a` is connected already, but `b` does not know that its REP has arrived: it sends the REP again
# after 4096 ms, which draws a second RTU. Only then does the first step begin.
connections:
  - {name: q, from: a, to: b, setup: cm}

faults:
  - drop: {cm: RTU}

steps:
  - send: {size: 1KiB}

expect:
  hosts.b.cm.sent.REP: 2
  hosts.a.cm.sent.RTU: 2
  hosts.a.cm.ignored.cm_duplicate: 1
  steps.0.start_ps: {min: 4096ms, max: 4097ms}
