#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It lays the image over the host's files, moves there, brings the NIC up and becomes the
# agent. /rnicsim/settings, which is written for each run, sets the variables in capitals.
set -u

# rnicsim looks for this prefix in the console's output.
fail() {
    echo "rnicsim-init: $*"
    reboot -f
}

# Usage: share TAG FOLDER OPTIONS
share() {
    { mkdir -p "$2" && mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"; } ||
        fail "cannot mount a folder of the host: the kernel needs 9p over virtio"
}

# Usage: overlay FOLDER LAYERS. What is written there stays in the guest's memory.
overlay() {
    local scratch
    scratch=$(mktemp -d /layers/XXXXXX)
    { mkdir -p "$1" "$scratch/upper" "$scratch/work" &&
        mount -t overlay -o "lowerdir=$2,upperdir=$scratch/upper,workdir=$scratch/work,xino=off" overlay "$1"; } ||
        fail "cannot mount an overlay: the kernel needs overlayfs"
}

make_root() {
    mkdir /proc /layers
    busybox mount -t proc proc /proc # from now on the shell finds the other applets by itself
    mount -t tmpfs tmpfs /layers
    for module in /boot/*; do
        [ ! -e "$module" ] || insmod "$module" || fail "the module ${module#/boot/*-} does not suit this kernel"
    done
    share host /layers/host ro,cache=loose
    share image /layers/image ro,cache=loose
    overlay /root /layers/image:/layers/host
    mount -t proc proc /root/proc
    mount -t sysfs sysfs /root/sys
    mount -t devtmpfs devtmpfs /root/dev
    mkdir /root/dev/pts /root/dev/shm
    mount -t devpts devpts /root/dev/pts
    mount -t tmpfs tmpfs /root/dev/shm
    mount -t tmpfs tmpfs /root/run
    cp -a /rnicsim /init /root/run
    if [ -n "$HAS_MODULES" ]; then
        share modules /layers/modules ro,cache=loose
        overlay "/root/usr/lib/modules/$(uname -r)" /layers/modules
    fi
    [ -z "$HAS_UPDATES" ] || share updates /root/run/rnicsim/updates ro,cache=loose
    [ -z "$SHARES_FOLDER" ] || share work "/root$FOLDER" cache=mmap
}

# The user's modules take the place of those with the same names.
update_modules() {
    local tree
    tree=/lib/modules/$(uname -r)
    mkdir -p "$tree/updates"
    find /run/rnicsim/updates/ -name '*.ko' | while read -r module; do
        find "$tree/" -name "${module##*/}" -exec rm {} +
        cp "$module" "$tree/updates"
    done
    depmod
}

furnish() {
    mount -t debugfs debugfs /sys/kernel/debug
    mkdir -p /etc/modprobe.d
    mount -t tmpfs tmpfs /etc/modprobe.d # the host's rules are not for this kernel
    ln -s /proc/self/fd /dev/fd
    ln -s fd/0 /dev/stdin
    ln -s fd/1 /dev/stdout
    ln -s fd/2 /dev/stderr
    echo /usr/sbin/modprobe >/proc/sys/kernel/modprobe
    hostname "$NAME"
    [ -z "$HAS_UPDATES" ] || update_modules
    ip link set lo up
}

# Usage: await COMPLAINT COMMAND...
await() {
    local complaint="$1" tries=0
    shift
    until "$@" 2>/dev/null; do
        [ $((tries += 1)) -lt 600 ] || fail "$complaint"
        usleep 50000
    done
}

port_is_active() {
    grep -qs ACTIVE /sys/class/infiniband/*/ports/1/state
}

# A module that cannot be loaded may be built in, so only the outcome is judged.
load() {
    for module; do
        modprobe "$module"
    done
}

# The addresses come before the RDMA device, and in this order, so that the GIDs have the same indices in every run.
bring_up() {
    # shellcheck disable=SC2086 # one word for each module
    load $ETHERNET_MODULES
    await "the Ethernet driver made no interface" test -e /sys/class/net/eth0
    echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
    echo 0 >/proc/sys/net/ipv6/conf/eth0/router_solicitations
    echo 1 >/proc/sys/net/ipv6/conf/eth0/keep_addr_on_down
    { ip link set eth0 mtu "$MTU" up && ip address add "$IPV4" dev eth0 && ip address add "$IPV6" dev eth0; } ||
        fail "cannot bring eth0 up"
    await "eth0 has no link" grep -q up /sys/class/net/eth0/operstate
    # shellcheck disable=SC2086 # likewise
    load $RDMA_MODULES rdma_ucm ib_umad
    [ -z "$LINK_TYPE" ] || rdma link add "${LINK_TYPE}0" type "$LINK_TYPE" netdev eth0 ||
        fail "cannot add a link of type $LINK_TYPE"
    await "the RDMA driver made no device with an active port" port_is_active
}

export PATH=/usr/sbin:/usr/bin:/bin
if [ -d /rnicsim ]; then
    # shellcheck source=/dev/null
    . /rnicsim/settings
    make_root
    exec switch_root /root /usr/bin/busybox sh /run/init
fi
# shellcheck source=/dev/null
. /run/rnicsim/settings
furnish
bring_up
port=$(grep -l rnicsim /sys/class/virtio-ports/*/name) ||
    fail "there is no port to the host: the kernel needs virtio_console"
port=${port%/name}
exec /run/rnicsim/agent "/dev/${port##*/}" "$FOLDER" /run/rnicsim/command /run/rnicsim/environment
