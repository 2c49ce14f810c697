# For nfpm, which scripts/package runs with these variables set.
name: ebnode
version: ${VERSION}
version_schema: none
release: "1"
arch: ${ARCH}
section: admin
maintainer: ${MAINTAINER}
description: |-
  Prepares and looks after a host that ebroker has borrowed
  ebnode tells the scheduler who the host is and what it has, and ends a host
  that its cluster has forgotten. It belongs in the image.
contents:
  - {src: "${TREE}", dst: /usr, type: tree, expand: true}
rpm:
  buildhost: localhost
