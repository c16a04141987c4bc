package doctor

import "github.com/warden/warden/cmd/warden/internal/sandbox/bwrap"

// checkSandbox tries one. Without it only `warden run` falls short, so that is no fault.
func checkSandbox() *area {
	a := &area{name: "sandbox"}
	if err := bwrap.Probe(); err != nil {
		a.add(Warning, "`warden run` needs --no-sandbox, as %v", err)
	}
	return a.otherwise("bubblewrap works")
}
