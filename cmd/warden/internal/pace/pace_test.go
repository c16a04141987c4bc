package pace

import (
	"runtime"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestProcessorsFollowTheLoad(t *testing.T) {
	runtime.GOMAXPROCS(4)
	Start()
	one := func() bool { return runtime.GOMAXPROCS(0) == 1 }
	keychaintest.Eventually(t, "one processor at first", one)
	var calls []func()
	for range few + 1 {
		calls = append(calls, Call())
	}
	if got := runtime.GOMAXPROCS(0); got != 4 {
		t.Fatalf("%d processors under load", got)
	}
	for _, done := range calls {
		done()
	}
	keychaintest.Eventually(t, "one processor again", one)
}
