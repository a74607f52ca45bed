# An atomic at a misaligned address. Linux raises no event (R6).
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, atomic_word: 1000, receives: manual}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB, at: a}
  - fetch_add: {add: 1, offset: 4, status: REM_INV_REQ_ERR}
expect:
  hosts.b.event_counts.QP_ACCESS_ERR: 1
