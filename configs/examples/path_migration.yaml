# A cable is pulled in mid-stream. Once its retries have run out, the armed QP moves to the alternate path on the
# second port, and its peer follows. Each end gets one event, and the PSNs go on unbroken.
link: {layer: infiniband, ports: 2}
connections:
  - {name: q, from: a, to: b, alternate_path: true, timeout: 4, retry_cnt: 1}
faults:
  - link_down: {host: a, port: 1, start: 20us}

steps:
  - write: {size: 64KiB, count: 20}
  - expect_event: {type: PATH_MIG, conn: q, at: a}
  - expect_event: {type: PATH_MIG, conn: q, at: b}
  - wait: all
  - query: {conn: q}

expect:
  steps.0.completions.SUCCESS: 20
  steps.4.port: 2
  steps.4.mig_state: MIGRATED
  steps.4.sq_psn: 320   # 16 packets for each WRITE
  hosts.a.event_counts.PATH_MIG: 1
  hosts.b.event_counts.PATH_MIG: 1
