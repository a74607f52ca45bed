# Many connections that the connection manager opens and closes, timewait included.
connections:
  - {name: q, from: a, to: b, setup: cm, count: 10000}

steps:
  - disconnect: {}
  - expect_cm_event: {at: a, type: TIMEWAIT_EXIT}
  - expect_cm_event: {at: b, type: TIMEWAIT_EXIT}
