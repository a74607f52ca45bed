# A bug that Linux's driver has: it takes a CREATE_CQ that timed out for one that will never run, and undoes its flip
# of the icid's toggle. Here the command runs a second later. It reads a page list that has been freed, and the next
# create repeats a toggle that firmware has seen.
#
# Try: --set allow_mistakes=null, to see what the checker says; or --set quirks=null, for a driver that cleans up.
quirks: forget_timeouts
allow_mistakes: [repeated_toggle, object_exists, dma_failed]

faults:
  - delay: {command: CREATE_CQ, by: 11s}

steps:
  - create_cq: {name: c, result: EBUSY}
  - wait: 2s
  - create_cq: {name: c}

expect:
  steps.2.id: 0
  hosts.a.mistakes.repeated_toggle: 1
