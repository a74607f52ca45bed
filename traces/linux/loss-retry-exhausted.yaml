# Every ACK is lost.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 16, retry_cnt: 2, receives: manual}
faults:
  - drop: {from: b, times: all}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB, at: a}
  - send: {size: 64, status: RETRY_EXC_ERR}
