# One data packet for each work request and completion.
link: {rate: 100Gbps, delay: 1us}
payload: move
connections:
  - {name: q, from: a, to: b}
steps:
  - write: {conn: q, size: 64, count: 300000, depth: 128}
