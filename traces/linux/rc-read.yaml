# READs of one and several packets, one of them empty.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
steps:
  - recv: {size: 16KiB}
  - read: {size: 5}
  - wait: all
  - read: {size: 1024}
  - wait: all
  - read: {size: 4099}
  - wait: all
  - read: {size: 2048}
  - wait: all
  - read: {size: 0}
  - wait: all
  - send: {size: 8}
