# Datagrams to a group. Nothing is sent again, so the one that the network drops is missing at both members, though
# its send succeeds. The switch floods the others to d as well, which is no member.
hosts: [a, b, c, d]
connections:
  - {name: group, from: a, to: [b, c], transport: ud, encapsulation: ipv6, vlan: 100, service_level: 3}
faults:
  - drop: {from: a, psn: 7}

steps:
  - send: {size: 1KiB, count: 100}

expect:
  steps.0.completions.SUCCESS: 100
  hosts.b.counters.recv_completions: 99
  hosts.c.counters.recv_completions: 99
  hosts.d.drops.no_such_group: 99
