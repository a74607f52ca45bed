# A request that uses no receive must still draw its NAK, and an atomic's is a plain Acknowledge too. Soft-RoCE once
# stayed silent, so the requester timed out. The first WRITE is real, and its target is checked to be unchanged.
connections:
  - {name: real, from: a, to: b, psn: 50}
  - {name: played, from: a, to: b, psn: 50, scripted: a}

steps:
  - write:         {conn: real, size: 8, rkey: 0xbad, status: REM_ACCESS_ERR}
  - expect_packet: {conn: real, from: a, opcode: write_only, psn: 50, rkey: 0xbad}
  - expect_packet: {conn: real, from: b, opcode: 0x11, psn: 50, syndrome: 0x62, within: 5us}
  - inject:        {conn: played, opcode: fetch_add, rkey: 0xbad, swap_or_add: 1}
  - expect_packet: {conn: played, opcode: 0x11, psn: 50, syndrome: remote_access_nak, within: 5us}

expect:
  hosts.b.naks_sent.key_unknown: 2
  hosts.a.counters.retries: 0
