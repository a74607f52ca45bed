# A message's last packet is lost, so the timer recovers it.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
faults:
  - drop: {from: a, psn: 0x102}
steps:
  - recv: {size: 16KiB}
  - recv: {size: 16KiB}
  - send: {size: 2500}
  - wait: all
  - send: {size: 4}
expect:
  hosts.a.retries.ack_timeout: 1
