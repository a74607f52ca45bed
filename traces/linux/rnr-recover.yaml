# Receives come after four RNR NAKs. Linux adds a sequence NAK to each (R1).
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, min_rnr_timer: 26, receives: manual}
steps:
  - send: {size: 1500}
  - wait: 300ms
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - wait: all
  - send: {size: 8}
