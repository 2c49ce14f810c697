#!/bin/bash
# Runs as root when a borrowed host boots, and joins it to a Slurm cluster.
set -euo pipefail
PATH=$PATH:/usr/local/bin

# ebrokerd fills in the next line, and quotes whatever the values hold.
# shellcheck disable=SC1003,SC1112,SC2016,SC2088,SC2089,SC2090,SC2288
%EXPORT_USER_DATA%

# This fails, and the host stays out, if it lacks a GPU that its template promised.
name=$(ebnode resources --print name)
if [[ -n $name ]]; then
	hostname "$name"
fi

gres=$(ebnode resources --print gres)
if [[ -n $gres ]]; then
	printf '%s\n' "$gres" >"$(dirname "${SLURM_CONF:-/etc/slurm/slurm.conf}")/gres.conf"
fi

node=$(ebnode resources --print slurm)

# An earlier instance may have had this name. To register before ebrokerd has
# removed its node would be to take over that node, and be removed with it.
id=$(grep -o 'iid_[^ ,]*' <<<"$node")
while taken=$(scontrol --oneliner show node "$(hostname -s)" 2>/dev/null) && [[ $taken == *iid_* && $taken != *"$id"[,\ ]* ]]; do
	sleep 1
done

slurmd -Z --conf "$node"
