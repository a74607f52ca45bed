# Three hosts write to a fourth through a switch, and share its one link.
hosts: 4
payload: none  # timing only

connections:
  - {name: q1, from: h1, to: h0}
  - {name: q2, from: h2, to: h0}
  - {name: q3, from: h3, to: h0}

steps:
  - write: {conn: q1, size: 64KiB, count: 200, depth: 4}
  - write: {conn: q2, size: 64KiB, count: 200, depth: 4}
  - write: {conn: q3, size: 64KiB, count: 200, depth: 4}

expect:
  steps.0.gbps: {min: 32, max: 34}
  steps.1.gbps: {min: 32, max: 34}
  steps.2.gbps: {min: 32, max: 34}
  hosts.h0.counters.rx_packets: 9600
