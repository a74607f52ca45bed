# The PSN passes 2^24.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0xfffffc, timeout: 18, receives: manual}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 2500}
  - wait: all
  - write: {size: 3000}
  - wait: all
  - read: {size: 2500}
  - wait: all
  - send: {size: 4}
