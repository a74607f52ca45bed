#!/bin/sh
# Usage: capture_seeds.sh PROGRAM FOLDER
# First inputs for the capture target: the start of each example's capture, and the short captures under traces/.
set -eu

for scenario in configs/examples/*.yaml; do
    seed=$2/$(basename "$scenario" .yaml)
    "$1" run "$scenario" --until 20us --pcap "$seed" >/dev/null 2>&1 || continue
    truncate -s '<8192' "$seed"
done
for compressor in gzip xz zstd; do
    ! command -v $compressor >/dev/null || $compressor <"$2/latency" >"$2/latency.$compressor"
done
! command -v editcap >/dev/null || editcap -F pcapng -r "$2/latency" "$2/latency.pcapng" 1-4
[ ! -d traces ] || find traces -name '*.pcap' -size -16 -exec cp {} "$2" \;
