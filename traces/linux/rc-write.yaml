# WRITEs, one of them empty.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
steps:
  - write: {size: 4}
  - wait: all
  - write: {size: 3003}
  - wait: all
  - write: {size: 2048}
  - wait: all
  - write: {size: 0}
