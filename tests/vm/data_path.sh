#!/bin/sh
# Runs inside a guest, for data_path.c. Usage: data_path.sh serve, or data_path.sh PEER CHECK...
# A guest that serves runs each command that reaches its port, so that one side can drive both. PEER may be the guest
# itself. Each check prints "ok NAME", or "FAILED NAME" and its output.
set -u

control_port=7000
patience=60
work=/run/data_path
nqn=nqn.2024-01.example:disk

serve() {
    nc -ll -p "$control_port" -e "$0" answer
}

answer() {
    read -r request
    sh -c "$request" </dev/null 2>&1
    echo "status $?"
}

# Runs a command at the peer. Its output and its success become ours.
remote() {
    reply=$(echo "$*" | nc "$peer" "$control_port")
    echo "$reply" | sed '$d'
    [ "${reply##*status }" = 0 ]
}

until_true() {
    deadline=$(($(date +%s) + patience))
    until "$@" >/dev/null 2>&1; do
        [ "$(date +%s)" -lt "$deadline" ] || return 1
        usleep 100000
    done
}

# Usage: pair SERVER CLIENT. The server is ready when it listens on TCP port 18515, or through the connection manager.
pair() {
    remote "timeout $patience $1" &
    server=$!
    until_true remote "grep -q ':4853 .* 0A ' /proc/net/tcp /proc/net/tcp6 || rdma resource show cm_id | grep -q LISTEN"
    sh -c "timeout $patience $2"
    client=$?
    wait "$server" && [ "$client" = 0 ]
}

# Usage: both_ends COMMAND. The client's last argument is its server.
both_ends() {
    pair "$*" "$* $peer"
}

# The index of the RoCEv2 GID for this guest's first IPv4 address.
gid() {
    cd /sys/class/infiniband/*/ports/1 || return 1
    for index in 0 1 2 3 4 5 6 7; do
        grep -qs ':ffff:c000:' "gids/$index" && grep -qs v2 "gid_attrs/types/$index" && echo "$index" && break
    done
}

pingpong() {
    both_ends "$@" -g "\$($0 gid)" >"$work/pingpong" 2>&1
    status=$?
    cat "$work/pingpong"
    [ "$status" = 0 ] && ! grep -q 'invalid data' "$work/pingpong"
}

perftest() {
    both_ends "$@" -F -x "\$($0 gid)"
}

# Usage: transfer ADDRESS. Sends a file over TCP, and compares what arrived.
transfer() {
    head -c 1000000 /dev/urandom >"$work/sent"
    remote "timeout $patience nc -l -p 18515 -e sh -c 'md5sum >$work/received'" &
    until_true remote "grep -q ':4853 .* 0A ' /proc/net/tcp /proc/net/tcp6"
    timeout "$patience" nc "$1" 18515 <"$work/sent"
    wait $!
    [ "$(remote cat "$work/received")" = "$(md5sum <"$work/sent")" ]
}

# Adds up the counters of that name over all queues.
statistic() {
    ethtool -S eth0 | sed -n "s/^.* $1: //p" | {
        sum=0
        while read -r value; do sum=$((sum + value)); done
        echo "$sum"
    }
}

check_ping() {
    ping -c 1 "$peer" && ping -c 1 -s 20000 "$peer"
}

check_tcp() {
    transfer "$peer" && transfer "2001:db8::${peer##*.}"
}

# More frames than requests show that the device has cut segments. Neither kernel may have met a bad checksum.
check_offloads() {
    [ "$(statistic tx_ucast_pkts)" -gt $(($(statistic xmit_pkts) + 100)) ] &&
        [ "$(statistic rx_hw_errors)" = 0 ] && [ "$(remote "$0 statistic rx_hw_errors")" = 0 ] &&
        remote "nstat -asz | grep InCsumErrors >$work/errors && ! grep -v ' 0 ' $work/errors"
}

# Usage: over_link NAME SUBNET ARGUMENTS... Gives both guests another interface, and transfers a file through it.
# In the arguments, $other is the other guest's address.
over_link() {
    name=$1 subnet=$2
    shift 2
    add="ip link add $name $* && ip link set $name up && ip address add dev $name $subnet"
    remote "other=192.0.2.1; $add.2/24" && sh -c "other=$peer; $add.1/24" && transfer "$subnet.2"
}

check_vlan() {
    over_link vlan5 198.51.100 link eth0 type vlan id 5 &&
        pair "rping -s -V -C 3" "rping -c -V -C 3 -a 198.51.100.2"
}

check_tunnels() {
    over_link vxlan7 10.0.7 type vxlan id 7 dstport 4789 udpcsum remote "\$other" &&
        over_link gre8 10.0.8 type gre csum remote "\$other"
}

check_jumbo() {
    ip link set eth0 mtu 9000 && remote "(sleep 1; ip link set eth0 mtu 9000) >/dev/null 2>&1 &" &&
        until_true remote "grep -q 9000 /sys/class/net/eth0/mtu" && ping -c 1 -s 8972 "$peer" && transfer "$peer"
}

check_pingpong() { pingpong ibv_rc_pingpong -c -n 50 -s 10000; }
check_pingpong_events() { pingpong ibv_rc_pingpong -c -e -n 50; }
check_srq() { pingpong ibv_srq_pingpong -c -n 50 -q 4; }
check_rping() { pair "rping -s -V -C 10 -S 5000" "rping -c -V -C 10 -S 5000 -a $peer"; }
check_rping_ipv6() { pair "rping -s -V -C 3 -a ::" "rping -c -V -C 3 -a 2001:db8::${peer##*.}"; }
check_ucmatose() { pair "ucmatose -c 8" "ucmatose -c 8 -s $peer"; }
check_send() { perftest ib_send_bw -n 200 -s 8192; }
check_write() { perftest ib_write_bw -n 200 -s 8192 -R; }
# Without -o each side takes the other's depth, and qedr refuses Soft-RoCE's 128.
check_read() { perftest ib_read_bw -n 200 -s 8192 -o 16; }
check_atomic() { perftest ib_atomic_bw -n 200 -o 16; }
check_inline() { perftest ib_write_lat -n 50 -s 32 -I 64; }

# Without qedr, RoCE frames are the Ethernet function's. Host b is simulated, and answers.
check_soft_roce_over_qede() {
    rmmod qedr && modprobe rdma_rxe && rdma link add rxe0 type rxe netdev eth0 &&
        timeout "$patience" rping -c -V -C 3 -a 192.0.2.2
}

export_disk() {
    modprobe brd rd_nr=1 rd_size=8192 && modprobe nvmet-rdma || return 1
    grep -q configfs /proc/mounts || mount -t configfs configfs /sys/kernel/config
    cd /sys/kernel/config/nvmet && mkdir "subsystems/$nqn" "subsystems/$nqn/namespaces/1" ports/1 || return 1
    echo 1 >"subsystems/$nqn/attr_allow_any_host"
    echo /dev/ram0 >"subsystems/$nqn/namespaces/1/device_path"
    echo 1 >"subsystems/$nqn/namespaces/1/enable"
    echo rdma >ports/1/addr_trtype
    echo ipv4 >ports/1/addr_adrfam
    echo "$1" >ports/1/addr_traddr
    echo 4420 >ports/1/addr_trsvcid
    ln -s "$PWD/subsystems/$nqn" ports/1/subsystems/
}

# Writes of 4 KiB travel in the command. Larger ones, and all reads, need a fast registration, which the target's reply
# invalidates. The data is compared both in the target's disk and after it has been read back.
check_nvme() {
    remote "$0 export_disk $peer" && modprobe nvme-rdma || return 1
    echo "transport=rdma,traddr=$peer,trsvcid=4420,nqn=$nqn,queue_size=16" >/dev/nvme-fabrics &&
        until_true test -b /dev/nvme0n1 || return 1
    head -c 2097152 /dev/urandom >"$work/blocks"
    sum=$(md5sum <"$work/blocks")
    dd if="$work/blocks" of=/dev/nvme0n1 bs=4k count=64 oflag=direct &&
        dd if="$work/blocks" of=/dev/nvme0n1 bs=256k skip=1 seek=1 oflag=direct &&
        [ "$(remote "head -c 2097152 /dev/ram0 | md5sum")" = "$sum" ] &&
        [ "$(dd if=/dev/nvme0n1 bs=128k count=16 iflag=direct | md5sum)" = "$sum" ] &&
        echo 1 >/sys/class/nvme/nvme0/delete_controller
}

run_checks() {
    peer=$1 failures=0
    shift
    if ip address show eth0 | grep -qF " $peer/"; then
        "$0" serve >/dev/null 2>&1 &
    fi
    until_true remote true || return 1
    for name_of_check; do
        if (set -x && "check_$name_of_check") >"$work/output" 2>&1; then
            echo "ok $name_of_check"
        else
            echo "FAILED $name_of_check"
            tail -n 40 "$work/output"
            failures=$((failures + 1))
        fi
    done
    return "$failures"
}

# The host's own nc and ping, if it has them, take other options.
PATH=$work/bin:$PATH
mkdir -p "$work/bin"
for applet in nc ping usleep; do
    [ -e "$work/bin/$applet" ] || ln -s /usr/bin/busybox "$work/bin/$applet"
done
case $1 in
serve | answer | gid | statistic | export_disk) "$@" ;;
*) run_checks "$@" ;;
esac
