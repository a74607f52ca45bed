# A server that takes a minute to accept. It is silent until the REQ comes again, after 6144 ms, and then answers with
# an MRA. That makes the client wait 67584 ms instead of sending a third REQ.
connections:
  - {name: q, from: a, to: b, setup: cm_steps}

steps:
  - listen: {accept: manual}
  - connect: {private_data: "may I?"}
  - expect_cm_event: {type: CONNECT_REQUEST, private_data: "may I?"}
  - expect_cm_state: {at: a, state: MRA_REQ_RCVD, within: 7s}
  - wait: 54s
  - accept: {private_data: "you may"}
  - expect_cm_event: {at: a, type: ESTABLISHED, private_data: "you may"}
  - write: {size: 64KiB, count: 4}

expect:
  steps.3.end_ps: {min: 6144ms, max: 6145ms}
  hosts.a.cm.sent.REQ: 2
  hosts.b.cm.sent.MRA: 1
