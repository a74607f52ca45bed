# SENDs and WRITEs on UC.
connections:
  - {from: a, to: b, transport: uc, mtu: 1024, psn: 0x100, receives: manual}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 2501}
  - wait: all
  - write: {size: 2049}
  - wait: all
  - write: {size: 30, imm: 5}
  - wait: all
  - send: {size: 2, imm: 6}
