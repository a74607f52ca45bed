# The ICRC covers the pad. Soft-RoCE once left it out in both directions, so it agreed with itself and with no hardware.
# These two frames differ only in that, and their ICRCs were worked out with zlib's CRC-32.
connections:
  - {name: q, from: a, to: b, scripted: a}

x-headers: &headers
  "0200c0000202 0200c0000201 0800
   45000034000040004011b6b5c0000201c0000202
   c00012b700200000
   0470ffff00ff000080000000"   # Ethernet, IPv4, UDP; SEND Only with a pad of 3, PSN 0

steps:
  - inject:           {raw: [*headers, "68656c6c6f", "000000", "5626f448"]}   # without the pad
  - expect_no_packet: {within: 10us}
  - inject:           {raw: [*headers, "68656c6c6f", "000000", "793e7eee"]}   # with it
  - expect_packet:    {opcode: ack, psn: 0, syndrome: ack, within: 10us}

expect:
  hosts.b.drops.bad_icrc: 1
  hosts.b.counters.recv_bytes: 5
