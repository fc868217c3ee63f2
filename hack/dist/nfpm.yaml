# A package holds the command and starts nothing. A node runs its own copy, under /opt/bootlet.
name: bootlet
version: ${VERSION}
arch: ${GOARCH}
section: admin
maintainer: The bootlet project
description: |
  Kubernetes bootstrapper whose kubelet cannot be broken by a rollout
  It makes a cluster whose control plane and kubelets are DaemonSets, with a fallback on each node.
homepage: https://github.com/bootlet/bootlet
license: Apache-2.0
recommends: [iptables]
contents:
  - {src: "${STAGE}/bootlet", dst: /usr/bin/bootlet, expand: true, file_info: {mode: 0755}}
  - {src: "${STAGE}/bash", dst: /usr/share/bash-completion/completions/bootlet, expand: true}
  - {src: "${STAGE}/fish", dst: /usr/share/fish/vendor_completions.d/bootlet.fish, expand: true}
  - {src: "${STAGE}/zsh", dst: /usr/share/zsh/vendor-completions/_bootlet, expand: true, packager: deb}
  - {src: "${STAGE}/zsh", dst: /usr/share/zsh/site-functions/_bootlet, expand: true, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/bootlet/copyright, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/bootlet/LICENSE, type: license, packager: rpm}
