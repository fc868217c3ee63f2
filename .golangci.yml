version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoglobals
    - gochecknoinits
    - lll
    - misspell
    - noctx
    - unconvert
    - unparam
  settings:
    lll:
      line-length: 140
    # A package imports its own group and the groups below it. docs/architecture.md describes them.
    depguard:
      rules:
        util:
          files: ["!$test", "**/pkg/internal/util/**"]
          deny:
            - {pkg: github.com/bootlet/bootlet/pkg/internal/api, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/core, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/system, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/artifact, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/feature, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/command, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/daemon, desc: it is in a higher group}
        api:
          files: ["!$test", "**/pkg/internal/api/**"]
          deny:
            - {pkg: github.com/bootlet/bootlet/pkg/internal/core, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/system, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/artifact, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/feature, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/command, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/daemon, desc: it is in a higher group}
        core:
          files: ["!$test", "**/pkg/internal/core/**"]
          deny:
            - {pkg: github.com/bootlet/bootlet/pkg/internal/system, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/artifact, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/feature, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/command, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/daemon, desc: it is in a higher group}
            - {pkg: os, desc: core does no I/O}
            - {pkg: net/http, desc: core does no I/O}
            - {pkg: k8s.io/client-go/kubernetes, desc: core does no I/O}
            - {pkg: k8s.io/client-go/dynamic, desc: core does no I/O}
            - {pkg: k8s.io/client-go/rest, desc: core does no I/O}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/util/fsutil, desc: core does no I/O}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/util/linux, desc: core does no I/O}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/util/statefile, desc: core does no I/O}
        system:
          files: ["!$test", "**/pkg/internal/system/**"]
          deny:
            - {pkg: github.com/bootlet/bootlet/pkg/internal/artifact, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/feature, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/command, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/daemon, desc: it is in a higher group}
        artifact:
          files: ["!$test", "**/pkg/internal/artifact/**"]
          deny:
            - {pkg: github.com/bootlet/bootlet/pkg/internal/feature, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/command, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/daemon, desc: it is in a higher group}
        feature:
          files: ["!$test", "**/pkg/internal/feature/**"]
          deny:
            - {pkg: github.com/bootlet/bootlet/pkg/internal/command, desc: it is in a higher group}
            - {pkg: github.com/bootlet/bootlet/pkg/internal/daemon, desc: it is in a higher group}
        command:
          files: ["!$test", "**/pkg/internal/command/**"]
          deny:
            - {pkg: github.com/bootlet/bootlet/pkg/internal/daemon, desc: commands and daemons share code through feature}
        daemon:
          files: ["!$test", "**/pkg/internal/daemon/**"]
          deny:
            - {pkg: github.com/bootlet/bootlet/pkg/internal/command, desc: commands and daemons share code through feature}
  exclusions:
    presets: [std-error-handling]
    rules:
      # controller-gen reads a marker only from a single line.
      - {linters: [lll], source: '^\s*// \+kubebuilder:'}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
