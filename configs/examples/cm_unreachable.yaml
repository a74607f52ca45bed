# Every REQ is lost. With Linux's defaults there are 16 of them, 6144 ms apart, and the client gives up after 98304 ms.
connections:
  - {name: q, from: a, to: b, setup: cm_steps}

faults:
  - drop: {cm: REQ, times: all}

steps:
  - listen: {}
  - connect: {}
  - expect_cm_event: {type: UNREACHABLE, status: ETIMEDOUT}
  - expect_cm_state: {state: IDLE}

expect:
  hosts.a.cm.sent.REQ: 16
  steps.2.time_ps: {min: 98304ms, max: 98305ms}
