# Both ends disconnect before either has heard of the other. Each answers the other's DREQ, is told once, and spends
# 2048 ms in timewait.
connections:
  - {name: q, from: a, to: b, setup: cm}

faults:
  - delay: {cm: DREQ, by: 1ms, times: 2}

steps:
  - disconnect: {at: a}
  - disconnect: {at: b}
  - expect_cm_state: {at: a, state: DREQ_SENT}
  - expect_cm_state: {at: b, state: DREQ_SENT}
  - expect_cm_event: {at: a, type: TIMEWAIT_EXIT}
  - expect_cm_event: {at: b, type: TIMEWAIT_EXIT}

expect:
  steps.4.time_ps: {min: 2049ms, max: 2050ms}
  hosts.a.cm.sent.DREP: 1
  hosts.b.cm.sent.DREP: 1
  hosts.a.cm.events.DISCONNECTED: 1
  hosts.b.cm.events.DISCONNECTED: 1
