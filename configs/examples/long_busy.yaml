# Firmware may answer "long busy", and the driver then sleeps 1 ms and asks again. It puts up with four such answers
# in a row. The fifth gives EBUSY.
connections:
  - {name: q, from: a, to: b, control_block: true}

faults:
  - busy: {command: MODIFY_QP, at: a, times: 4}
  - busy: {command: MODIFY_QP, at: b, times: 5}

steps:
  - modify_qp: {at: a, min_rnr_timer: 1}
  - modify_qp: {at: b, min_rnr_timer: 1, result: EBUSY}
  - query: {at: a}
  - query: {at: b}

expect:
  steps.0.duration_ps: {min: 4ms, max: 5ms}
  steps.2.min_rnr_timer: 1
  steps.3.min_rnr_timer: 12
