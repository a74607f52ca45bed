# Datagrams, whose receives count the 40 bytes of the GRH area.
connections:
  - {from: a, to: b, transport: ud, qkey: 0x11110000, psn: 0x100, receives: manual}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 1}
  - wait: all
  - send: {size: 1024}
  - wait: all
  - send: {size: 101, imm: 0x55}
  - wait: all
  - send: {size: 0}
