# A READ response is lost. Linux waits for its timer (R3) and resumes with Middle (R2).
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, receives: manual}
faults:
  - drop: {from: b, psn: 0x102}
steps:
  - recv: {size: 16KiB}
  - read: {size: 5000}
  - wait: all
  - send: {size: 4}
expect:
  hosts.a.retries.implied_nak: 1
  hosts.a.retries.ack_timeout: 0
