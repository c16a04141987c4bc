// Package kindtest is the suite that every kind must pass, through every door that it can be called by.
//
// A kind gives the suite a Subject, and a door gives it a Door. The test binary's TestMain must call RunHelper first.
package kindtest

import (
	"io"
	"testing"
)

// The names in the suite's home.
const (
	PresetName = "subject"
	SecretName = "key"
)

// Secret is the value of SecretName.
const Secret = "canary/9f8e7d+Token" //nolint:gosec // It is made up.

// Subject is a kind as the suite sees it.
type Subject struct {
	// Serve starts a server of the kind's protocol on loopback, for the length of the test. It leaves each request to
	// answer. It returns the kind's part of a preset's file, which uses SecretName and admits Read and Write.
	Serve func(t testing.TB, answer Answerer) (keys string)
	// Tool is what Read and Write are for. Each is a JSON object of its arguments, without the preset's name.
	Tool        string
	Read, Write string
}

// Answerer is given the credential that came with a request, and says what the server replies.
type Answerer func(credential string) Reply

// Reply is what a server sends back.
type Reply struct {
	Form Form
	// Text must be sent as it comes, since it may never end.
	Text io.Reader
}

// Form is how a reply's text is wrapped.
type Form int

// The forms.
const (
	// Output is a success.
	Output Form = iota
	// Error is the protocol's own way to say that a request failed.
	Error
	// Garbage breaks the protocol, so that a client's parser may quote the text.
	Garbage
)

// Door opens one way into the home in dir, for the length of the test.
type Door func(t *testing.T, dir string) Caller

// Caller makes one call, and returns all that the client got. arguments has the preset's name in it.
type Caller func(tool, arguments string) string
