# A fetch-and-add, and a compare-and-swap that hits and one that misses.
connections:
  - {from: a, to: b, mtu: 1024, psn: 0x100, timeout: 18, atomic_word: 1000, receives: manual}
steps:
  - fetch_add: {add: 5}
  - wait: all
  - cmp_swap: {compare: 1005, swap: 77}
  - wait: all
  - cmp_swap: {compare: 1, swap: 2}
  - wait: all
  - fetch_add: {add: 0}
