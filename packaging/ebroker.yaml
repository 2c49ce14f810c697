# For nfpm, which scripts/package runs with these variables set.
name: ebroker
version: ${VERSION}
version_schema: none
release: "1"
arch: ${ARCH}
section: admin
maintainer: ${MAINTAINER}
description: |-
  Borrows cloud hosts for a batch cluster's pending jobs
  ebroker launches hosts on AWS, Google Cloud and Azure for jobs that pend in
  LSF, Slurm or Grid Engine, and returns them when they are idle. It reads the
  files of LSF's resource connector.
recommends: [ca-certificates]
provides: [ebnode]
conflicts: [ebnode]
contents:
  - {src: "${TREE}", dst: /usr, type: tree, expand: true}
scripts:
  postinstall: packaging/maintainer/postinstall
  preremove: packaging/maintainer/preremove
  postremove: packaging/maintainer/postremove
overrides:
  deb:
    replaces: [ebnode]
rpm:
  buildhost: localhost
