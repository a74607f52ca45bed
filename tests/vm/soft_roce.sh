#!/bin/sh
# Runs inside a guest, for soft_roce.c. Usage: soft_roce.sh CHECK...
# Simulated hosts b and c answer rping. Each check prints "ok NAME".
set -eu

rping_to() {
    address=$1
    shift
    timeout 60 rping -c -V -a "$address" "$@"
}

check_ping() {
    ping -c 1 -W 10 -s 1400 192.0.2.2
    ping -c 1 -W 10 2001:db8::3
    ping -c 1 -W 10 -I eth0 fe80::c0ff:fe00:202
    timeout 20 ibv_rc_pingpong -g "$RNICSIM_GID_INDEX" 192.0.2.2 2>&1 | grep "Couldn't connect"
}

# 9 clients, 18 pings
check_sizes() {
    for size in 26 1025 4096 65535; do
        rping_to 192.0.2.2 -C 2 -S "$size"
        rping_to 2001:db8::2 -C 2 -S "$size"
    done
    rping_to 192.0.2.2 -C 2 -q
}

# 4 clients, 40 pings
check_together() {
    clients=
    for address in 192.0.2.2 2001:db8::2 192.0.2.2 2001:db8::2; do
        rping_to "$address" -C 10 -S 5000 &
        clients="$clients $!"
    done
    for client in $clients; do
        wait "$client"
    done
}

check_killed() {
    mkfifo /run/pings
    rping -c -v -a 192.0.2.3 -S 5000 >/run/pings &
    exec 3</run/pings
    read -r _ <&3
    kill -KILL $!
    wait $! || true
    rping_to 192.0.2.3 -C 1
}

# 2 clients, 2 pings
check_own_mac() {
    ip link set eth0 address 52:54:00:12:34:56
    ip neighbour flush dev eth0
    ip address add 192.0.2.77/24 dev eth0
    sleep 1
    rping_to 192.0.2.2 -C 1 -I 192.0.2.77
    rping_to 2001:db8::2 -C 1
}

# 2 clients, 2 pings
check_vlan() {
    modprobe 8021q
    ip address flush dev eth0 scope global
    ip link add link eth0 name eth0.100 up type vlan id 100
    ip address add 192.0.2.1/24 dev eth0.100
    ip address add 2001:db8::1/64 dev eth0.100 nodad
    sleep 1
    rping_to 192.0.2.2 -C 1
    rping_to 2001:db8::2 -C 1
}

# 2 clients, 60 pings
check_long() {
    rping_to 192.0.2.2 -C 30 -S 10000
    rping_to 2001:db8::2 -C 30 -S 10000
}

for check in "$@"; do
    "check_$check" >&2
    echo "ok $check"
done
