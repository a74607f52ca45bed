# An ACK is lost, and the SEND is not delivered again.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
faults:
  - drop: {from: b}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 100}
  - wait: all
  - send: {size: 4}
