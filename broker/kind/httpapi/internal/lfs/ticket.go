package lfs

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/preset"
)

// TicketScheme starts the Authorization header that holds a ticket.
const TicketScheme = "Warden-Ticket "

const ticketLife = time.Hour

// ErrBadTicket makes git-lfs ask for the batch again.
var ErrBadTicket = preset.InvalidRequest.Refuse("this LFS ticket has ended, or is for another transfer")

// Ticket lets its bearer have one transfer made.
type Ticket struct {
	Transfer
	// Path is where the client must bring the ticket.
	Path string `json:"path"`
	// Lease names the lease that the batch ran under. A lock or a changed secret ends it, as it does an answer.
	Lease   string    `json:"lease"`
	Expires time.Time `json:"expires"`
}

// Sealer seals and opens tickets with a key that is never stored.
type Sealer struct{ key cipher.AEAD }

// NewSealer returns a Sealer with a new key.
func NewSealer() *Sealer {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails, and neither do the next two with a key of this size.
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return &Sealer{key: aead}
}

// Seal returns a link that has a client bring the ticket to href within the hour.
func (s *Sealer) Seal(ticket Ticket, href string) (Link, error) {
	ticket.Expires = time.Now().Add(ticketLife)
	plain, err := json.Marshal(ticket)
	if err != nil {
		return Link{}, err
	}
	sealed := base64.RawURLEncoding.EncodeToString(s.key.Seal(nil, nil, plain, nil))
	link := ticket.Link
	link.Href = href
	link.Header = map[string]string{"Authorization": TicketScheme + sealed}
	if ticket.Action == Upload {
		link.Header["Content-Type"] = "application/octet-stream"
	}
	return link, nil
}

// Open returns the ticket of a request to path, if the request is just the transfer that it was made for.
func (s *Sealer) Open(request *http.Request, path string) (*Ticket, *preset.Refusal) {
	ticket, err := s.unseal(strings.TrimPrefix(request.Header.Get("Authorization"), TicketScheme))
	if err != nil || time.Now().After(ticket.Expires) {
		return nil, ErrBadTicket
	}
	const maxVerifyBytes = 256
	length := request.ContentLength
	switch {
	case request.Method != ticket.Method() || path != ticket.Path || request.URL.RawQuery != "":
		return nil, ErrBadTicket
	case ticket.Action == Upload && length != ticket.Size:
		return nil, preset.InvalidRequest.Refuse("an LFS upload must have the length that its batch gave")
	case ticket.Action == Verify && (length < 0 || length > maxVerifyBytes):
		return nil, preset.InvalidRequest.Refuse("an LFS verification has only an object's id and size")
	case len(request.Header.Values("Content-Encoding")) > 0:
		return nil, preset.InvalidRequest.Refuse("an LFS transfer cannot be compressed")
	default:
		return ticket, nil
	}
}

func (s *Sealer) unseal(text string) (*Ticket, error) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	plain, err := s.key.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, err
	}
	ticket := &Ticket{}
	return ticket, json.Unmarshal(plain, ticket)
}
