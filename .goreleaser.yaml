# See docs/install.md.
version: 2
project_name: warden

before:
  hooks:
    # Git must ignore the folder, or Go marks the version as dirty.
    - env CGO_ENABLED=0 SOURCE_DATE_EPOCH={{ .CommitTimestamp }} go run -trimpath -tags manpages ./cmd/warden manpages .generated

builds:
  - main: ./cmd/warden
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # The version is the tag that Go stamps, so -buildvcs must not be left to GOFLAGS.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - { src: .generated/completions/*, dst: completions, info: { mode: 0644 } }
      - { src: .generated/man/*, dst: man, info: { mode: 0644 } }

nfpms:
  - formats: [deb]
    description: &description Let an AI agent use an API key without ever holding it
    homepage: &homepage https://github.com/warden/warden
    license: &license Apache-2.0
    maintainer: The Warden project
    section: utils
    recommends: [bubblewrap, ca-certificates]
    contents:
      - { src: .generated/completions/warden.bash, dst: /usr/share/bash-completion/completions/warden, file_info: &readable { mode: 0644 } }
      - { src: .generated/completions/_warden, dst: /usr/share/zsh/vendor-completions/_warden, file_info: *readable }
      - { src: .generated/completions/warden.fish, dst: /usr/share/fish/vendor_completions.d/warden.fish, file_info: *readable }
      - { src: .generated/man/*, dst: /usr/share/man/man1/, file_info: *readable }
      - { src: LICENSE, dst: /usr/share/doc/warden/copyright, file_info: *readable }
      - { src: examples/systemd/warden.service, dst: /usr/share/doc/warden/examples/warden.service, file_info: *readable }

homebrew_casks:
  - description: *description
    homepage: *homepage
    repository:
      owner: warden
      name: homebrew-tap
      token: "{{ .Env.PACKAGES_TOKEN }}"
    # Nothing is pushed for a pre-release, or without the token.
    skip_upload: &skip '{{ if isEnvSet "PACKAGES_TOKEN" }}auto{{ else }}true{{ end }}'
    manpages: [man/warden.1.gz]
    completions:
      bash: completions/warden.bash
      zsh: completions/_warden
      fish: completions/warden.fish
    hooks:
      post:
        # The binary is not notarised, so macOS would refuse to start it.
        install: |
          if OS.mac?
            system_command "/usr/bin/xattr", args: ["-dr", "com.apple.quarantine", "#{staged_path}/warden"]
          end

scoops:
  - description: *description
    homepage: *homepage
    license: *license
    repository:
      owner: warden
      name: scoop-bucket
      token: "{{ .Env.PACKAGES_TOKEN }}"
    skip_upload: *skip

checksum:
  name_template: checksums.txt

release:
  github:
    owner: warden
    name: warden
  prerelease: auto
