# An error path on demand: a WRITE with a wrong key is refused, its QP goes into error, and all that is queued behind
# it is flushed. `status` says what each step should complete with.
#
# Try: --set steps.1.write.status=SUCCESS, to see how a failure is explained.
connections:
  - {name: q, from: a, to: b}

steps:
  - write: {size: 64}
  - write: {size: 64, rkey: 0xbad, status: REM_ACCESS_ERR}
  - read: {size: 64, count: 3, status: WR_FLUSH_ERR}

expect:
  steps.0.completions.SUCCESS: 1
  steps.2.completions.WR_FLUSH_ERR: 3
  hosts.b.naks_sent.key_unknown: 1
