#!/bin/bash
# Runs as root when a borrowed host boots, and joins it to an LSF cluster.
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

# LIM reads the host's resources once, so the image must not start LSF by itself.
ebnode resources --lsf-conf "${LSF_ENVDIR:-/opt/lsf/conf}/lsf.conf"
systemctl start lsfd
