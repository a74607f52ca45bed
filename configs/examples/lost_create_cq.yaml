# A command that firmware never sees: the driver waits 5 s, drains its event ring, waits 5 s more and gives up with
# EBUSY. Nothing is left behind, so the second attempt gets the same icid.
#
# Try: --fail-each, to fail every command, allocation, DMA and interrupt in turn.
faults:
  - lose: {command: CREATE_CQ, at: a}

steps:
  - create_cq: {name: c, entries: 100, result: EBUSY}
  - create_cq: {name: c, entries: 100}
  - destroy: {cq: c}

expect:
  steps.0.duration_ps: {min: 10s, max: 10.1s}
  steps.1.id: 0
  steps.1.capacity: 127   # one page of 128 entries, less one
