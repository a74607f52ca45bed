# A wrong R_Key. Linux raises no event (R6).
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB, at: a}
  - write: {size: 16}
  - wait: all
  - write: {size: 64, rkey: 0xbad, status: REM_ACCESS_ERR}
expect:
  hosts.b.event_counts.QP_ACCESS_ERR: 1
