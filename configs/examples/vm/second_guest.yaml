# Linux's qedr on the simulated NIC pings Soft-RoCE in a second guest, over a cable that loses 1% of its frames.
#   rnicsim vm --scenario second_guest.yaml -- rping -c -a 192.0.2.2 -V -C 50
hosts:
  a: {guest: qed}
  b: {guest: rxe, command: "rping -s -V -C 50"}
faults:
  - loss: {rate: 1%}
expect:
  hosts.a.counters.tx_packets: {min: 200}
  hosts.a.counters.qp_errors: 0
