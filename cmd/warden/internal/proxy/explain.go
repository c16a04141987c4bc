package proxy

import (
	"bytes"
	"context"
	"io"
	"net"
	"time"

	"github.com/warden/warden/preset"
)

const (
	// tlsHandshake is the first byte that a TLS client sends.
	tlsHandshake = 22
	// accessDenied is a TLS record with the fatal alert of that name. The run's CA cannot vouch for a refused host,
	// so no sentence can be sent.
	accessDenied = "\x15\x03\x03\x00\x02\x02\x31"
	// helloTime is how long a refused program has to speak. One that waits for a greeting is then reset.
	helloTime = 5 * time.Second
)

// Explain answers a connection that Connect has refused, so that the program can tell a refusal from a host that is
// down. Plain HTTP gets the reason, and TLS an alert.
func (p *Proxy) Explain(ctx context.Context, refusal *preset.Refusal, open Opener) {
	if !p.tryCount() {
		return
	}
	defer p.uncount()
	conn, err := open()
	if err != nil {
		return
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { Reset(conn) })
	defer stop()

	_ = conn.SetReadDeadline(time.Now().Add(helloTime)) // If this fails, so does the read.
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil {
		Reset(conn)
		return
	}
	if first[0] == tlsHandshake {
		_, _ = io.WriteString(conn, accessDenied) // These fail only if the program has gone.
		_, _ = io.Copy(io.Discard, conn)          // To close with the hello unread would send a reset.
		return
	}
	whole := readAhead{Conn: conn, reader: io.MultiReader(bytes.NewReader(first), conn)}
	p.serveHere(ctx, &tunnel{refusal: refusal}, func() (net.Conn, error) { return whole, nil })
}
