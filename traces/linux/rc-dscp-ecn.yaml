# DSCP and ECN bits that are not zero.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, traffic_class: 0x62, receives: manual}
steps:
  - recv: {size: 16KiB}
  - send: {size: 1100}
  - wait: all
  - read: {size: 10}
