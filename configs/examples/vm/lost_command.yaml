# Firmware never answers the first CREATE_CQ that a program causes; the one before it is the kernel's own, for QP 1.
# The real driver times out and unwinds, and the second try works.
#   rnicsim vm --scenario lost_command.yaml -- sh -c 'rping -c -a 192.0.2.2 -C 1 || rping -c -a 192.0.2.2 -C 1'
faults:
  - lose: {at: a, command: CREATE_CQ, nth: 2}
expect:
  faults.0.fired: 1
  hosts.b.rping.pings: 1
