package doctor

import (
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/clients"
)

// checkClients has a finding for each MCP client that has been used here.
func checkClients(h *home.Home) *area {
	a := &area{name: "clients"}
	all, err := clients.All()
	if err != nil {
		a.add(Warning, "%v", err)
	}
	for _, client := range all.Found() {
		entry, err := client.Entry()
		switch {
		case err != nil:
			a.add(Warning, "%v; mend it, and run `warden install %s`", err, client.Name)
		case entry == nil:
			a.add(Warning, "%s does not have Warden; run `warden install %[1]s`", client.Name)
		case entry.IsRemote():
			a.add(OK, "%s reaches Warden over HTTP", client.Name)
		case !entry.CanRun():
			a.add(Fault, "%s starts %s, which is not there; run `warden install %[1]s`", client.Name, entry.Command)
		case entry.NamesOtherHome(h.Dir):
			a.add(Warning, "%s uses another home; for this one, run `warden install %[1]s`", client.Name)
		default:
			a.add(OK, "%s starts Warden", client.Name)
		}
	}
	return a.otherwise("none found; `warden install CLIENT --print` shows the entry")
}
