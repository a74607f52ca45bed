# 1 MiB WRITEs that fill a 100 Gb/s link: 256 data packets each.
link: {rate: 100Gbps, delay: 1us}
payload: move
connections:
  - {name: q, from: a, to: b, mtu: 4096}
steps:
  - write: {conn: q, size: 1MiB, count: 1000}
