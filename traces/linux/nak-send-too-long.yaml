# A SEND longer than the receive. Linux answers with NAK 0x63 (R4).
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
steps:
  - recv: {size: 100, status: LOC_LEN_ERR}
  - recv: {size: 100}
  - recv: {size: 16KiB, at: a}
  - send: {size: 300, status: REM_INV_REQ_ERR}
