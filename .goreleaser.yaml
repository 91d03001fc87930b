version: 2
project_name: llm-verify

builds:
  - main: ./cmd/llm-verify
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/llmverify/llm-verify.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

# The names hold no version, so that the install scripts can ask for the latest release's.
archives:
  - name_template: "{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, README.md, SECURITY.md, skills/llm-verify/SKILL.md]

checksum:
  name_template: checksums.txt
  algorithm: sha256

changelog:
  disable: true

release:
  github: {owner: llmverify, name: llm-verify}
  extra_files:
    - glob: scripts/install.*
