// Package door is the PostgreSQL server that the programs of a run find in place of a preset's own.
//
// It lets a program in with no password, has Warden log in for it, and then passes both sides' messages on.
package door

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db"
)

const (
	// placeholder stands for the password in a URL, since some drivers insist on having one.
	placeholder = "warden-placeholder"
	// startupTime is how long a program has to say what it wants.
	startupTime = time.Minute
)

// Backend is a connection on which Warden has logged in, and the server waits for a first statement.
type Backend struct {
	net.Conn
	// Parameters are those that the server has reported.
	Parameters map[string]string
	ProcessID  uint32
	// Cancel stops the running statement, if there is one. It works after a lock too, and after Close.
	Cancel func()
}

// Connect logs in with a program's settings. It fails with a *db.PrivilegedError if the account is privileged.
type Connect func(ctx context.Context, login db.Login, settings map[string]string) (*Backend, error)

// A door serves one run.
type door struct {
	pipeline kind.Door
	connect  Connect
	tls      *tls.Config
	// places are in order of preference.
	places  []place
	cancels cancelKeys
}

// A place is a preset as it was when the run began.
type place struct {
	db.Account
	preset    string
	loginTime time.Duration
}

// Serve is kind.Kind's Serve.
func Serve(run kind.Run, connect Connect) kind.Service {
	d := &door{pipeline: run.Door, connect: connect, tls: tlsConfig(run.Certificate)}
	service := kind.Service{Serve: d.serve, Variables: map[string]string{}}
	for _, p := range run.Presets {
		rules, _ := p.Rules.(*db.Rules)
		account := rules.Account()
		d.places = append(d.places, place{Account: account, preset: p.Name, loginTime: p.TimeLimit()})
		service.Places = append(service.Places, kind.Place{Preset: p.Name, Address: account.Address})
		if account.URLEnv != "" && service.Variables[account.URLEnv] == "" {
			service.Variables[account.URLEnv] = urlOf(account)
		}
	}
	return service
}

func tlsConfig(certificate *tls.Certificate) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS12,
		NextProtos:                  []string{"postgresql"},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		GetCertificate:              func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate, nil },
	}
}

// urlOf turns TLS off, since the way from a program to Warden does not leave this machine.
func urlOf(account db.Account) string {
	u := url.URL{
		Scheme: "postgresql", User: url.UserPassword(account.User, placeholder), Host: account.Address,
		Path: "/" + account.Database, RawQuery: "sslmode=disable",
	}
	return u.String()
}

func (d *door) serve(ctx context.Context, address string, conn net.Conn) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() }) // The caller closes it again.
	defer stop()
	_ = conn.SetDeadline(time.Now().Add(startupTime)) // If the connection is closed, the next read says so.
	program, packet, err := readStartup(conn, d.tls)
	if err != nil {
		return
	}
	if packet.code == cancelCode {
		d.cancels.use(packet.body)
		return
	}
	_ = conn.SetDeadline(time.Time{})

	asked, refusal := packet.parse()
	v := &visit{door: d, program: program, asked: asked}
	request := &db.SessionRequest{User: asked.user, Database: asked.database, Relay: v.relay}
	v.place = d.choose(address, *request)
	request.Address = v.place.Address
	if refusal != nil {
		d.pipeline.Reject(v.place.preset, request, refusal)
	} else {
		refusal = v.run(ctx, request)
	}
	if refusal != nil {
		v.refuse(refusal)
	}
}

// choose returns the first preset at address that admits request, or else the one that can best say why none does.
func (d *door) choose(address string, request db.SessionRequest) place {
	candidates := d.placesAt(address)
	for _, p := range candidates {
		request.Address = p.Address
		if _, refusal := d.pipeline.Check(p.preset, &request); refusal == nil {
			return p
		}
	}
	isAskedFor := func(p place) bool { return p.User == request.User && p.Database == request.Database }
	return candidates[max(slices.IndexFunc(candidates, isAskedFor), 0)]
}

// placesAt returns those with that very address, and then those with another name for it.
func (d *door) placesAt(address string) []place {
	var exact, others []place
	for _, p := range d.places {
		switch {
		case p.Address == address:
			exact = append(exact, p)
		case asLocalhost(p.Address) == asLocalhost(address):
			others = append(others, p)
		}
	}
	return append(exact, others...)
}

// asLocalhost renames an address on the loopback. The sandbox cannot tell which of its names a program has used.
func asLocalhost(address string) string {
	at, err := netip.ParseAddrPort(address)
	if err != nil || !at.Addr().IsLoopback() {
		return address
	}
	_, port, _ := net.SplitHostPort(address)
	return net.JoinHostPort("localhost", port)
}
