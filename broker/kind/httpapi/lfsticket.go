package httpapi

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A batch's reply gives each object an address and headers, which are credentials: GitLab's token opens the LFS
// objects of all the user's projects. So the client gets an address on the preset's origin and a ticket, in which the
// real ones are sealed. The ticket also shows that the transfer is one of a batch that was approved.
const (
	ticketScheme = "Warden-Ticket "
	ticketLife   = time.Hour
)

var transferMethods = map[string]string{
	lfsDownload: http.MethodGet, lfsUpload: http.MethodPut, lfsVerify: http.MethodPost,
}

// An lfsTransfer is what a ticket holds: one action on one object.
type lfsTransfer struct {
	Action string `json:"action"`
	// Path is where the client must bring the ticket.
	Path   string            `json:"path"`
	Size   int64             `json:"size"`
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
	// Lease names the lease that the batch ran under. A lock or a changed secret ends it, as it does an answer.
	Lease   string    `json:"lease"`
	Expires time.Time `json:"expires"`

	address *url.URL
	// isElsewhere is set if address is not under the base URL, and so gets none of the preset's credential.
	isElsewhere bool
}

func newTicketKey() cipher.AEAD {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails, and neither do the next two with a key of this size.
	block, _ := aes.NewCipher(key)
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

// A ticketIssuer makes the tickets for the reply to one batch.
type ticketIssuer struct {
	grant *Grant
	lease string
	// sizes has the objects that the batch named.
	sizes map[string]int64
}

func (g *Grant) newTicketIssuer(session kind.Session) *ticketIssuer {
	issuer := &ticketIssuer{grant: g, lease: keptBy(session.Lease()).id, sizes: map[string]int64{}}
	for _, object := range g.git.batch.Objects {
		issuer.sizes[object.OID] = int64(object.Size) //nolint:gosec // The check has bounded it.
	}
	return issuer
}

// replaceActions fails if the object's actions can be neither carried out by Warden, nor shown.
func (t *ticketIssuer) replaceActions(object *lfsObject) error {
	for _, actions := range []map[string]*lfsAction{object.Actions, object.Links} {
		for name, action := range actions {
			if action == nil {
				continue
			}
			if err := t.replace(object.OID, name, action); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *ticketIssuer) replace(oid, name string, action *lfsAction) error {
	g := t.grant
	size, wasNamed := t.sizes[oid]
	// An upload's reply may say that the server has the object, by offering its download.
	fitsBatch := name == lfsDownload || g.git.batch.Operation == lfsUpload && transferMethods[name] != ""
	address, err := url.Parse(action.Href)
	if !wasNamed || !fitsBatch || err != nil {
		return errors.New("the server offers a transfer that the batch did not ask for")
	}
	path, isUnderBase := g.rules.Relative(address)
	if !isUnderBase && !g.rules.Downloads(address) {
		return checkShowable(action, address)
	}
	if isUnderBase {
		if err := g.rules.checkTransferPath(transferMethods[name], path); err != nil {
			return err
		}
	}
	beside := func(batch string) string { return strings.TrimSuffix(batch, "batch") + oid }
	sealed, err := json.Marshal(lfsTransfer{
		Action: name, Path: beside(g.path), Size: size, Href: action.Href, Header: action.Header,
		Lease: t.lease, Expires: time.Now().Add(ticketLife),
	})
	if err != nil {
		return err
	}
	ticket := base64.RawURLEncoding.EncodeToString(g.rules.git.ticketKey().Seal(nil, nil, sealed, nil))
	here := url.URL{Scheme: g.url.Scheme, Host: g.url.Host, Path: beside(g.url.Path)}
	action.Href = here.String()
	action.Header = map[string]string{"Authorization": ticketScheme + ticket}
	if name == lfsUpload {
		action.Header["Content-Type"] = "application/octet-stream"
	}
	return nil
}

// checkShowable lets a client go by itself to a host that the preset does not know, as it would after a redirect. A
// signed address is for the one object, but a header's token may be for any.
func checkShowable(action *lfsAction, address *url.URL) error {
	hasToken := address.User != nil
	for name := range action.Header {
		hasToken = hasToken || !slices.Contains(plainTransferHeaders, cleanHeader(name))
	}
	if hasToken {
		return fmt.Errorf("%s: the server sends this object to %s with a credential, "+
			"and that host is not among the preset's download_hosts", PathNotAllowed, origin(address))
	}
	return nil
}

var plainTransferHeaders = []string{"accept", "content-type", "content-length", "transfer-encoding", "x-ms-blob-type"}

func (p *Rules) checkTransferPath(method, pathAndQuery string) error {
	rawPath, _, _ := strings.Cut(pathAndQuery, "?")
	path, err := decodePath(rawPath)
	if err != nil {
		return InvalidPath.Refuse("the path of the server's link %v", err)
	}
	if p.mayDeny(method, path) {
		return PathNotAllowed.Refuse("preset %s denies the path at which the server keeps this object",
			preset.Loggable(p.name))
	}
	return nil
}

// hasTicket reports whether the request is a transfer, which the rules have no say in.
func (r *Request) hasTicket() bool {
	return r.Program != nil && strings.HasPrefix(r.header("authorization"), ticketScheme)
}

// git-lfs answers this by asking for the batch again.
var errBadTicket = preset.InvalidRequest.Refuse("this LFS ticket has ended, or is for another transfer")

// checkTicket admits just the transfer that the request's ticket was made for.
func (g *Grant) checkTicket() *preset.Refusal {
	transfer, err := g.rules.openTicket(strings.TrimPrefix(g.request.header("authorization"), ticketScheme))
	if err != nil || time.Now().After(transfer.Expires) {
		return errBadTicket
	}
	if g.method != transferMethods[transfer.Action] || g.path != transfer.Path || g.url.RawQuery != "" {
		return errBadTicket
	}
	length := g.request.Program.request.ContentLength
	const maxVerifyBytes = 256
	switch {
	case transfer.Action == lfsUpload && length != transfer.Size:
		return preset.InvalidRequest.Refuse("an LFS upload must have the length that its batch gave")
	case transfer.Action == lfsVerify && (length < 0 || length > maxVerifyBytes):
		return preset.InvalidRequest.Refuse("an LFS verification has only an object's id and size")
	case g.hasHeader("content-encoding"):
		return preset.InvalidRequest.Refuse("an LFS transfer cannot be compressed")
	}
	g.git.transfer = transfer
	g.rule = &rule{}
	g.approval = preset.Auto
	g.read = transfer.Action == lfsDownload
	return nil
}

func (p *Rules) openTicket(ticket string) (*lfsTransfer, error) {
	sealed, err := base64.RawURLEncoding.DecodeString(ticket)
	if err != nil {
		return nil, err
	}
	opened, err := p.git.ticketKey().Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, err
	}
	transfer := &lfsTransfer{}
	if err := json.Unmarshal(opened, transfer); err != nil {
		return nil, err
	}
	if transfer.address, err = url.Parse(transfer.Href); err != nil {
		return nil, err
	}
	_, isUnderBase := p.Relative(transfer.address)
	transfer.isElsewhere = !isUnderBase
	return transfer, nil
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
		return errBadTicket
	}
	address := *t.address
	request.URL = &address
	if t.isElsewhere {
		session.Learn(signedParts(t.address)...)
	}
	for name, value := range t.Header {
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
