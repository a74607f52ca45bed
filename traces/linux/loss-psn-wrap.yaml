# A request is lost at the wrap of the PSN.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0xfffffd, timeout: 18, receives: manual}
faults:
  - drop: {from: a, psn: 0xffffff}
steps:
  - write: {size: 6000}
