# The network marks two packets with CE, and the ICRC still holds.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, traffic_class: 0x02, receives: manual}
faults:
  - ecn: {from: a, psn: 0x101}
  - ecn: {from: a, psn: 0x102}
steps:
  - write: {size: 4000}
