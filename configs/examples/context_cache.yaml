# Small WRITEs on many QPs in turn. While their contexts fit in the NIC's cache, they cost no DMA. Beyond that,
# each request waits for a context to come over PCIe.
#
# Try: --set connections.q.count=8192 --set expect=null; then also --set nic.cache.contexts=16384.
payload: none
nic: {host: {post: 10ns, doorbell: 5ns, poll: 5ns}}   # a CPU fast enough to leave the limit to the NIC

connections:
  - {name: q, from: a, to: b, count: 256}

steps:
  - write: {size: 64, count: 1}   # warms the cache
  - wait: all
  - write: {size: 64, count: 32, depth: 1}

expect:
  steps.2.completions.SUCCESS: 8192
  hosts.a.counters.context_misses: {max: 256}
