# A QP's pair of icids is free only once firmware has raised DESTROY_QP_DONE for both halves. One of those events is
# held back, so the next QP gets icid 4. After the event, icid 0 is handed out again.
faults:
  - delay: {event: DESTROY_QP_DONE, by: 1ms}

steps:
  - create_cq: {name: c}
  - create_qp: {name: first, cq: c}
  - create_qp: {name: second, cq: c}
  - connect_qps: {qp: first, peer: second}
  - destroy: {qp: first}
  - create_qp: {name: too_soon, cq: c}
  - wait: 2ms
  - create_qp: {name: later, cq: c}

expect:
  steps.0.id: 0   # CQs and QPs are numbered apart
  steps.1.qp_num: 0xff0000
  steps.2.qp_num: 0xff0002
  steps.4.commands: MODIFY_QP MODIFY_QP DESTROY_QP DESTROY_QP
  steps.5.qp_num: 0xff0004
  steps.7.qp_num: 0xff0000
