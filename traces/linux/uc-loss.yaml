# UC loses a packet, and only its message. Linux also loses the next (R5).
connections:
  - {from: a, to: b, transport: uc, mtu: 1024, psn: 0x100, receives: manual}
faults:
  - drop: {from: a, psn: 0x101}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 3000}
  - wait: all
  - send: {size: 1500}
  - wait: all
  - send: {size: 20}
  - wait: all
  - write: {size: 8}
  - wait: all
  - send: {size: 30}
