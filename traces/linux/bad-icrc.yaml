# A payload bit is flipped, and the receiver drops that packet.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
faults:
  - corrupt: {from: a, psn: 0x101}
steps:
  - recv: {size: 16KiB}
  - send: {size: 3000}
expect:
  hosts.b.drops.bad_icrc: 1
