#!/usr/bin/env bash
# The first process of a test host, in namespaces of its own: gives it its disks, and runs sshd.
set -euo pipefail
name=$1 site=$2 cache=$3 checkout=$4

hostname "$name"
mount -t tmpfs tmpfs /mnt
mkdir /mnt/home /mnt/cache /mnt/wheels
mount --bind "$site/$name/home" /mnt/home
mount --bind "$cache" /mnt/cache
mount --bind -o ro "$site/wheels" /mnt/wheels
for file in passwd hosts; do mount --bind "$site/$file" "/etc/$file"; done
cp -a "$site/sshd_config" "$site/host_key" "$site/bin" /mnt
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
mkdir /run/sshd
exec 3<"$site/$name/tmp"
for hidden in "$site" "$checkout"; do mount -t tmpfs tmpfs "$hidden"; done
mount --no-canonicalize --bind /proc/self/fd/3 /tmp
exec 3<&-
cd /

echo ready
read -r  # the network has been plugged in
/usr/sbin/sshd -D -e -f /mnt/sshd_config &
wait
