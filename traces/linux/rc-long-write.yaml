# One long WRITE, with ACKs inside the message.
connections:
  - {from: a, to: b, mtu: 256, psn: 0x100, timeout: 18, receives: manual}
steps:
  - write: {size: 40000}
