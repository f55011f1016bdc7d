#!/usr/bin/env bash
# Runs the pod test in separate Linux namespaces: a kubelet would otherwise change the host's kernel settings.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [ "${1:-}" = inside ]; then
  for directory in /run /var/lib /var/log /dev/shm; do mount -t tmpfs tmpfs "$directory"; done
  ip link set lo up
  # Fix the MAC address. Otherwise it changes as pods are added, and older pods briefly lose their gateway.
  ip link add pods address 02:00:00:00:00:01 type bridge
  ip address add 192.0.2.1/24 dev pods
  ip link set pods up
  # The address of the `kubernetes` Service.
  ip address add 10.96.0.1/32 dev lo
  # Make all sysctls read-only, except this namespace's network settings.
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  # No exec: this shell is PID 1 of the namespace and reaps orphans. When it exits, the kernel kills all the others.
  node --test --test-isolation=none --test-force-exit --test-reporter=spec test/pods/pods.ts
  exit
fi

if [ "$(uname)" != Linux ] || [ "$(id -u)" != 0 ]; then
  echo 'The pod test needs Linux and root.' >&2
  exit 1
fi
for program in buildah containerd ctr runc ip /usr/lib/cni/bridge; do
  command -v "$program" >/dev/null && continue
  echo "$program is missing. On Debian: apt-get install buildah containerd runc containernetworking-plugins iproute2" >&2
  exit 1
done

export BURSAR_PODS_DIR
BURSAR_PODS_DIR=$(mktemp -d)
unshare --user sleep infinity &
userns_pid=$!
trap 'kill $userns_pid; rm -rf "$BURSAR_PODS_DIR"' EXIT
node test/pods/prepare.ts

until [ "$(readlink /proc/$userns_pid/ns/user)" != "$(readlink /proc/$$/ns/user)" ]; do sleep 0.05; done
echo '0 0 65536' >/proc/$userns_pid/uid_map
echo '0 0 65536' >/proc/$userns_pid/gid_map
nsenter --user --target $userns_pid unshare --net --uts --ipc --mount --pid --fork --kill-child --mount-proc \
  bash test/pods/run.sh inside
