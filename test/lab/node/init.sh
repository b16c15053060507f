#!/bin/sh
# A node's first process. It fences off the kernel that the node shares with the host, then becomes systemd.
set -eu

mkdir /run/lab
stand_in() {
  copy=$(mktemp -p /run/lab)
  chmod 644 "$copy"
  echo "$2" >"$copy"
  mount --bind "$copy" "$1"
}

# Of all sysctls, only those under net/ belong to the node.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys

# The kubelet will not start unless it finds or can set these values.
stand_in /proc/sys/kernel/panic 10
stand_in /proc/sys/kernel/panic_on_oops 1
stand_in /proc/sys/kernel/keys/root_maxbytes 25000000
stand_in /proc/sys/kernel/keys/root_maxkeys 1000000
stand_in /proc/sys/vm/overcommit_memory 1
stand_in /proc/sys/vm/panic_on_oom 0

stand_in /proc/sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
# The host's swap is not the node's to turn off.
[ ! -e /proc/swaps ] || stand_in /proc/swaps "$(head -n 1 /proc/swaps)"

ln -sf /dev/null /dev/kmsg
mount --make-rshared /
exec /sbin/init "$@"
