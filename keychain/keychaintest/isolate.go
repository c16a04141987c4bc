package keychaintest

import (
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/zalando/go-keyring"
)

// Isolate cuts this process off from the user's keychain and session bus, on every OS. A test that opens a home in
// its own process must call it first.
func Isolate() { isolate() }

var isolate = sync.OnceFunc(func() {
	keyring.MockInitWithError(errors.New("this test has no keychain"))
	name, value, _ := strings.Cut(NoBus, "=")
	// The second spares each program that a test starts the race detector's second of sleep.
	if err := errors.Join(os.Setenv(name, value), os.Setenv("GORACE", "atexit_sleep_ms=0")); err != nil {
		panic(err)
	}
})
