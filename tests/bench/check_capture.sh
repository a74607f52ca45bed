#!/bin/bash
# Usage, from the checkout: check_capture.sh BUILD_FOLDER
# Times `rnicsim check` and `tshark -r` on one capture of a million frames. tshark is slow, so each runs once.
set -eu
program=$1/bin/rnicsim
capture=$1/bench/million.pcap
trap 'rm -f "$capture"' EXIT
mkdir -p "$1/bench"
"$program" run tests/bench/million_frames.yaml --pcap "$capture" >/dev/null 2>&1

cpu_seconds() {
    local TIMEFORMAT='%U %S' times
    times=$({ time "$@" >/dev/null 2>&1; } 2>&1) || { echo "error: this failed: $*" >&2 && exit 1; }
    awk '{ print $1 + $2 }' <<<"$times"
}

printf '\nCPU seconds to read %s\n\n' "$("$program" check "$capture" | sed -n 2p)"
ours=$(cpu_seconds "$program" check "$capture")
theirs=$(cpu_seconds tshark -r "$capture")
awk -v ours="$ours" -v theirs="$theirs" 'BEGIN {
    printf "%-32s %8.2f\n%-32s %8.2f %8.1f x tshark\n", "tshark -r", theirs, "rnicsim check", ours, theirs / ours }'
