version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        protocol:
          files:
            - "**/pipeline/internal/{spec,plan,claim,overuse,lane,balance,decode,encode,engine}/*.go"
          deny:
            - pkg: github.com/kdedup/kdedup/pipeline/internal/wire
              desc: the protocol knows nothing of Kafka's, so that the simulation can drive it
        engine:
          files: ["**/pipeline/internal/{engine,plan,claim}/*.go", "!$test"]
          deny:
            - {pkg: context, desc: the engine never waits}
            - {pkg: sync, desc: the engine has no goroutines}
            - {pkg: os, desc: the engine does no I/O}
            - {pkg: net, desc: the engine does no I/O}
    errcheck:
      # Printing to a terminal has nowhere to report its own failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
