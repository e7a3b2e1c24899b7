# For GoReleaser 2.17.0. To try it: goreleaser release --snapshot --clean
version: 2
project_name: hermes-mcp

before:
  hooks:
    - sh packaging/completions.sh .cache/completions
    - sh packaging/notices.sh .cache/NOTICES

builds:
  - main: ./cmd/hermes-mcp
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # gRPC's tracing pages keep the linker from dropping unused methods.
    tags: [grpcnotrace]
    ldflags: ["-s -w -X main.stamp=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    builds_info: &anonymous
      owner: root
      group: root
      mtime: "{{ .CommitDate }}"
    files:
      - {src: LICENSE, info: *anonymous}
      - {src: .cache/NOTICES, strip_parent: true, info: *anonymous}
      - {src: README.md, info: *anonymous}
      - {src: CONTRIBUTING.md, info: *anonymous}
      - {src: "docs/**", info: *anonymous}
      - {src: packaging/*.service, info: *anonymous}
      - {src: .cache/completions/*, dst: completions, strip_parent: true, info: *anonymous}

checksum:
  name_template: checksums.txt
  algorithm: sha256

release:
  prerelease: auto
