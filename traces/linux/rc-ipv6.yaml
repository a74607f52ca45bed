# RC over IPv6.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, encapsulation: ipv6, atomic_word: 1000, receives: manual}
steps:
  - recv: {size: 16KiB}
  - send: {size: 2049}
  - wait: all
  - write: {size: 1025}
  - wait: all
  - read: {size: 2001}
  - wait: all
  - fetch_add: {add: 1}
