# Many connections between two hosts, each with a little checked traffic.
connections:
  - {name: q, from: a, to: b, count: 32000}

steps:
  - write: {size: 1KiB, count: 4}
  - send: {size: 256, count: 4}
