# Two ways to be refused: nobody listens (reason 8), or the server says no (reason 28). Neither REQ is sent again.
connections:
  - {name: q, from: a, to: b, setup: cm_steps}

steps:
  - connect: {}
  - expect_cm_event: {type: REJECTED, reason: 8}
  - listen: {accept: manual}
  - connect: {}
  - reject: {private_data: "too busy"}
  - expect_cm_event: {type: REJECTED, reason: 28, private_data: "too busy"}
  - expect_no_cm_event: {within: 100s}
  - expect_cm_state: {state: IDLE}

expect:
  hosts.a.cm.sent.REQ: 2
  hosts.b.cm.ignored.cm_no_listener: 1
