# How close does a WRITE stream come to the line rate? A full packet carries 4096 bytes in 4178 byte times (58 of
# headers and ICRC, 24 of FCS, preamble and gap), so 100 Gb/s allows 98.04.
#
# Try: --set connections.0.mtu=1024, --set steps.0.write.size=64, --set nic.pcie.lanes=4
payload: move  # real bytes, unchecked: faster, with the same simulated times

connections:
  - {name: q, from: a, to: b, mtu: 4096}

steps:
  - write: {conn: q, size: 1MiB, count: 100}

expect:
  steps.0.gbps: {min: 97, max: 98.04}
