//go:build !amd64 && !arm64

package guard

// olderSignatures is empty, since there is no sandbox on this architecture.
var olderSignatures map[uint32]signature
