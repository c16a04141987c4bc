package doctor

import (
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/keychain"
)

// checkStore takes both results of reading the policy, which is the test of whether the store works.
func checkStore(h *home.Home, policy *home.Policy, policyErr error) *area {
	a := &area{name: "store"}
	if policyErr != nil {
		a.add(Fault, "%v", listing.WithNextStep(policyErr))
		return a
	}
	if policy.Locked() {
		a.add(Warning, "Warden is locked; `warden unlock` lifts it")
	}
	keyFile, _ := h.KeyFile()
	usesKeychain := keyFile == ""
	if usesKeychain && !keychain.SurvivesStrippedEnvironment() {
		a.add(Warning, "the session bus is not at its standard place, so a client that strips the environment "+
			"cannot reach the keychain; pass DBUS_SESSION_BUS_ADDRESS in the client's entry")
	}
	return a.otherwise("secrets are kept in %s", policy.Store())
}
