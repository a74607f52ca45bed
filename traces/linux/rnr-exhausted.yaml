# No receive is ever posted.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, rnr_retry: 2, min_rnr_timer: 20, receives: manual}
steps:
  - recv: {size: 16KiB, at: a}
  - send: {size: 100, status: RNR_RETRY_EXC_ERR}
