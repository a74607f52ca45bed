# Steps play ucmatose's server: it sends its messages, takes as many replies and disconnects.
#   rnicsim vm --scenario steps_against_guest.yaml -- ucmatose -s 192.0.2.2 -C 10 -S 3000
connections:
  - {name: q, from: a, to: b, setup: cm, cm: {port: 7471}}
steps:
  - recv: {size: 3000, count: 10}
  - send: {size: 3000, count: 10}
  - wait: all
  - disconnect: {}
  - expect_cm_event: {type: DISCONNECTED}
expect:
  steps.0.bytes: 30000
  steps.1.completions.SUCCESS: 10
