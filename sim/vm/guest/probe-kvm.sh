#!/bin/sh
# Usage: probe-kvm.sh CACHE QEMU IMAGE
# Succeeds if KVM can boot the image's kernel. That /dev/kvm opens proves little: inside another virtual machine, a
# guest may hang at its first instruction. The answer is kept until the host restarts.
set -u

[ -r /dev/kvm ] && [ -w /dev/kvm ] || exit 1
question="$(cat /proc/sys/kernel/random/boot_id) $2"
grep -qsxF "yes $question" "$1/kvm" && exit 0
grep -qsxF "no $question" "$1/kvm" && exit 1

# Without a root file system, a kernel that works ends in a panic, within a second.
exec 2>/dev/null
answer=no
timeout -s KILL 3 "$2" -accel kvm -cpu host -machine q35 -m 256 -nodefaults -nic none -display none -no-reboot \
    -serial stdio -kernel "$3/kernel" -append "console=ttyS0 quiet panic=-1" </dev/null |
    grep -q "Unable to mount root" && answer=yes
echo "$answer $question" >>"$1/kvm"
[ "$answer" = yes ]
