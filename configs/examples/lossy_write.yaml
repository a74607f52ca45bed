# A stream of WRITEs over a link that loses packets. Each loss makes the responder send a sequence NAK, and the
# requester go back and send everything again from the missing packet. Every byte is still checked at the far end.
#
#   rnicsim run lossy_write.yaml --rtl --pcap lossy.pcap --waves lossy.fst
seed: 7

connections:
  - {name: q, from: a, to: b, mtu: 1024, timeout: 4}  # 66 us, for a loss that no later packet reveals

faults:
  - drop: {from: a, psn: 3}  # one loss that is easy to find in the capture
  - loss: {rate: 0.5%}       # and others, which the seed picks

steps:
  - write: {conn: q, size: 16KiB, count: 40, depth: 4}

expect:
  steps.0.completions.SUCCESS: 40
  steps.0.bytes: 640KiB
  hosts.a.drops.fault_drop: 1
  hosts.b.naks_sent.out_of_sequence: {min: 1}
  hosts.a.counters.retransmitted_packets: {min: 1}
