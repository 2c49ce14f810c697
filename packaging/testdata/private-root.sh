#!/bin/bash
# private-root.sh SCRATCH SCRIPT INSTALLER NODE_PACKAGE PACKAGE
#
# Runs SCRIPT in a copy-on-write image of this machine's root, with an empty
# /run, so that no package script can reach the real systemd.
set -euo pipefail
(($$ == 1)) || { echo "run this in new mount, network and PID namespaces" >&2 && exit 1; }
scratch=$1 root=$1/root

mount -t tmpfs tmpfs "$scratch"
mkdir "$scratch"/{changes,work,root}
mount -t overlay overlay -o "lowerdir=/,upperdir=$scratch/changes,workdir=$scratch/work" "$root"
mount -t tmpfs -o mode=755 tmpfs "$root/run"
mount -t tmpfs tmpfs "$root/tmp"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
ip link set lo up

cp "$2" "$4" "$5" "$root/tmp"
exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp \
	chroot "$root" bash "/tmp/${2##*/}" "$3" "/tmp/${4##*/}" "/tmp/${5##*/}"
