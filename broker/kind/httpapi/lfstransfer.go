package httpapi

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi/internal/lfs"
	"github.com/warden/warden/preset"
)

// An lfsTransfer is a ticket that the check has opened.
type lfsTransfer struct {
	*lfs.Ticket
	address *url.URL
	// isElsewhere is set if address is not under the base URL, and so gets none of the preset's credential.
	isElsewhere bool
}

// hasTicket reports whether the request is an LFS transfer. The rules had their say when its ticket was made.
func (r *Request) hasTicket() bool {
	return r.Program != nil && strings.HasPrefix(r.header("authorization"), lfs.TicketScheme)
}

// checkTicket admits just the transfer that the request's ticket was made for.
func (g *Grant) checkTicket() *preset.Refusal {
	ticket, refusal := g.rules.git.sealer().Open(g.request.Program.request, g.path)
	if refusal != nil {
		return refusal
	}
	address, err := url.Parse(ticket.Link.Href)
	if err != nil {
		return lfs.ErrBadTicket
	}
	_, isUnderBase := g.rules.Relative(address)
	g.git.transfer = &lfsTransfer{Ticket: ticket, address: address, isElsewhere: !isUnderBase}
	g.rule = &rule{}
	g.approval = preset.Auto
	g.read = ticket.Action == lfs.Download
	return nil
}

func (t *lfsTransfer) describe(action kind.Action) kind.Action {
	action.Rule = "an LFS batch"
	action.Note = "LFS " + t.Action + ", under its batch's approval"
	return action
}

// readdress sends request where the server said. On the preset's own origin, its credential takes the place of the
// server's token.
func (t *lfsTransfer) readdress(request *http.Request, session kind.Session) error {
	if t.Lease != keptBy(session.Lease()).id {
		return lfs.ErrBadTicket
	}
	address := *t.address
	request.URL = &address
	if t.isElsewhere {
		session.Learn(signedParts(t.address)...)
	}
	for name, value := range t.Link.Header {
		isCredential := isListed(credentialHeaders, cleanHeader(name))
		if isFraming(cleanHeader(name)) || isCredential && !t.isElsewhere {
			continue
		}
		if isCredential {
			session.Learn(value)
		}
		request.Header.Set(name, value)
	}
	return nil
}
