# An atomic's ACK is lost, and the saved result is sent again.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, atomic_word: 1000, receives: manual}
faults:
  - drop: {from: b}
steps:
  - fetch_add: {add: 5}
  - wait: all
  - fetch_add: {add: 1}
