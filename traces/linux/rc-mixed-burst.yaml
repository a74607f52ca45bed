# Several operations in flight, then a fence.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, atomic_word: 1000, receives: manual}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 1500}
  - read: {size: 3000}
  - write: {size: 2100}
  - fetch_add: {add: 1}
  - read: {size: 100}
  - write: {size: 50, imm: 3, fence: true}
  - send: {size: 9}
