# A request is lost inside a message.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
faults:
  - drop: {from: a, psn: 0x102}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 5000}
  - wait: all
  - send: {size: 10}
