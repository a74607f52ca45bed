# WRITEs with an immediate.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - write: {size: 10, imm: 0xdeadbeef}
  - wait: all
  - write: {size: 2501, imm: 7}
  - wait: all
  - write: {size: 0, imm: 8}
