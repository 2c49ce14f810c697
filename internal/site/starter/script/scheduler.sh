#!/bin/sh
# Answers ebrokerd for your batch system, as script-scheduler.md in the manual
# describes. Until it is filled in, it shows a cluster with no jobs or hosts.
set -eu

case $1 in
observe)
	# Print every host, and the pending jobs. Fail if any query does.
	echo '{"hosts": [], "jobs": []}'
	;;
admit | remove)
	# The hosts on stdin are about to join, or are gone.
	;;
*)
	# close, open and requeue must not report what they have not done.
	echo "fill in $1 in $0" >&2
	exit 1
	;;
esac
