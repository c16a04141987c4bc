package httpapi

import (
	"net/http"

	"github.com/warden/warden/broker/kind"
)

// isAnonymous reports whether the request goes without the preset's credential.
func (g *Grant) isAnonymous() bool {
	return g.public || g.git.transfer != nil && g.git.transfer.isElsewhere
}

// presetHeaders returns the preset's headers that go with the request. They can name an account, so an anonymous
// request has none.
func (g *Grant) presetHeaders() (defaults, fixed map[string]string) {
	if g.isAnonymous() {
		return nil, nil
	}
	return g.rules.DefaultHeaders, g.rules.Headers
}

// target names where the request goes.
func (g *Grant) target() string {
	if transfer := g.git.transfer; transfer != nil && transfer.isElsewhere {
		return origin(transfer.address)
	}
	return g.rules.BaseURL
}

// authorise gives request the credential that is due to it, if any, and returns the transport that it must go by.
func (g *Grant) authorise(request *http.Request, session kind.Session) (*http.Transport, error) {
	transport := keptBy(session.Lease()).transport
	if transfer := g.git.transfer; transfer != nil {
		if err := transfer.readdress(request, session); err != nil {
			return nil, err
		}
		if transfer.isElsewhere {
			// The session closes this connection when the run ends.
			transport = newTransport(session.DialUnbound, session.Lease().TLSConfig())
		}
	}
	if g.isAnonymous() {
		return transport, nil
	}
	return transport, g.rules.addCredential(request, session)
}
