# With eHCA's control block, a move to INIT is two commands: the modify, and then one that enables the QP. If the second
# fails, nothing is undone: the caller gets an error, yet the QP is in INIT. Another move to INIT enables it.
faults:
  - fail: {command: MODIFY_QP, nth: 2}

steps:
  - create_cq: {name: c}
  - create_qp: {name: A, cq: c, control_block: true}
  - modify_qp: {qp: A, state: INIT, result: EINVAL}
  - query: {qp: A}
  - modify_qp: {qp: A, state: INIT}
  - modify_qp: {qp: A, state: RTR, peer: A}
  - modify_qp: {qp: A, state: RTS, max_rd_atomic: 16}
  - query: {qp: A}
  - write: {qp: A, size: 8}
  - poll: {cq: c}

expect:
  steps.2.commands: QUERY_QP MODIFY_QP MODIFY_QP
  steps.3.state: INIT
  steps.7.max_rd_atomic: 2   # eHCA's driver caps it without a word
  steps.9.completions.SUCCESS: 1
