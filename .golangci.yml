version: "2"
run:
  tests: true
  build-tags: [manpages]
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - errorlint
    - forcetypeassert
    - gocritic
    - gosec
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gosec:
      excludes:
        - G104 # errcheck's job
        - G304 # opening the files that the user names is the job
        - G703 # the same, found by taint analysis
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Written data is checked at the write; these close what was read, or release a lock.
      - linters: [errcheck]
        source: ^\s*defer .*(Close|RemoveAll)\(
      # Tests and examples start programs, write scripts and hold made-up tokens.
      - linters: [gosec, forcetypeassert]
        path: (_test\.go|keychaintest/|examples/|cmd/bench/)
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
