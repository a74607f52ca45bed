# SENDs of one and several packets: padded, empty, with an immediate, solicited.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 1}
  - wait: all
  - send: {size: 1024}
  - wait: all
  - send: {size: 3001}
  - wait: all
  - send: {size: 0}
  - wait: all
  - send: {size: 2050, imm: 0x11223344}
  - wait: all
  - send: {size: 63, solicited: true}
