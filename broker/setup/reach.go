package setup

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/warden/warden/broker/internal/dial"
)

func (d *Draft) dialer() (*dial.Dialer, error) {
	certificates, err := d.policy.Certificates()
	if err != nil {
		return nil, err
	}
	settings := d.policy.Settings()
	return dial.New(dial.Network{Certificates: certificates, Proxy: settings.Proxy, NoProxy: settings.NoProxy}), nil
}

// Dial implements kind.Draft.
func (d *Draft) Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer, err := d.dialer()
	if err != nil {
		return nil, err
	}
	return dialer.Dial(ctx, address)
}

// TLSConfig implements kind.Draft.
func (d *Draft) TLSConfig() (*tls.Config, error) {
	dialer, err := d.dialer()
	if err != nil {
		return nil, err
	}
	return dialer.TLSConfig(), nil
}
