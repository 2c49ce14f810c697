#!/bin/bash
# Runs as root when a borrowed host boots, and joins it to an LSF cluster.
set -euo pipefail
PATH=$PATH:/usr/local/bin

# ebrokerd fills in the next line, and quotes whatever the values hold.
# shellcheck disable=SC1003,SC1112,SC2016,SC2088,SC2089,SC2090,SC2288
%EXPORT_USER_DATA%

# This shuts the host down once it has had no job, no login and no place in the
# cluster for an hour. It comes first, so that it also covers a failure below.
ebnode watch --detach --scheduler lsf --after "${EBNODE_AFTER:-1h}" --shutdown "${EBNODE_SHUTDOWN:-poweroff}" ||
	echo "nothing will shut this host down if its cluster forgets it" >&2

# This fails, and the host stays out, if it lacks a GPU that its template promised.
name=$(ebnode resources --print name)
if [[ -n $name ]]; then
	hostname "$name"
fi

# LIM reads the host's resources once, so the image must not start LSF by itself.
# lsf.conf may be the whole cluster's, so this mounts a copy over it.
ebnode resources --lsf-conf "${LSF_ENVDIR:-/opt/lsf/conf}/lsf.conf"
systemctl start lsfd
