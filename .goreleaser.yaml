# `goreleaser release --snapshot --clean` builds the archives into dist/, and publishes nothing.
version: 2
project_name: kdedup

before:
  hooks:
    - mkdir -p completions
    - sh -c 'go run ./cmd/kdedup completion bash > completions/kdedup.bash'
    - sh -c 'go run ./cmd/kdedup completion zsh > completions/_kdedup'
    - sh -c 'go run ./cmd/kdedup completion fish > completions/kdedup.fish'

builds:
  - main: ./cmd/kdedup
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, CHANGELOG.md, docs/*, completions/*]

checksum:
  name_template: checksums.txt

changelog:
  disable: true
