package proxy

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/netip"
	"net/url"
	"testing"
)

// This tests the function that decides, so nothing is dialled.
func TestWhereATunnelMayLead(t *testing.T) {
	var listingErr error
	own := func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr("192.0.2.7")}, listingErr }
	hosts := &Hosts{Downloads: func(u *url.URL) bool { return u.Host == "files.test:443" }}
	for _, entry := range []string{"db.test:5432", "Named.test", "*.wild.test"} {
		if err := hosts.Allow(entry); err != nil {
			t.Fatal(err)
		}
	}
	leads := func(target, ip string) bool {
		check, forbidden := hosts.decide(&url.URL{Host: target}, own)
		address, _ := netip.ParseAddr(ip)
		return forbidden == nil && check(address) == nil
	}
	local := []string{
		"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "0.1.2.3", "::",
		"169.254.169.254", "fe80::1%eth0", "fd00:ec2::254", "224.0.0.1", "192.0.2.7", "",
	}
	for _, ip := range local {
		if leads("any.test:443", ip) || leads("a.wild.test:443", ip) || leads("db.test:22", ip) {
			t.Errorf("%q is reached by a host that is not named exactly", ip)
		}
		if !leads("db.test:5432", ip) || !leads("named.test:1", ip) {
			t.Errorf("%q is not reached by a host that is named exactly", ip)
		}
	}
	const public = "203.0.113.9"
	if !leads("any.test:443", public) {
		t.Error("another host is open by default")
	}
	for _, target := range []string{"127.1:80", "2130706433:80", "0x7f000001:80", "0177.0.0.1:80", "127.0.0.1.:80"} {
		if leads(target, public) {
			t.Errorf("a further proxy would read %s as an address", target)
		}
	}
	hosts.Only = true
	isOpen := map[string]bool{
		"any.test:443":     false,
		"a.wild.test:443":  true,
		"notwild.test:443": false,
		"files.test:443":   true,
	}
	for target, want := range isOpen {
		if leads(target, public) != want {
			t.Errorf("%s: want %t", target, want)
		}
	}
	listingErr = errors.New("too many open files")
	if leads("a.wild.test:443", public) {
		t.Error("an address is reached that may be this machine's")
	}
}

func TestAHostIsAllowedHoweverItIsWritten(t *testing.T) {
	targets := map[string]string{
		"Db.Test.:05432":       "db.test:5432",
		"db.test":              "db.test.:1",
		"::1":                  "[::1]:80",
		"[2001:DB8:0::1]:22":   "[2001:db8::1]:22",
		"[::ffff:192.0.2.1]:1": "192.0.2.1:1",
	}
	for entry, target := range targets {
		var hosts Hosts
		err := hosts.Allow(entry)
		if exact, _ := hosts.match(&url.URL{Host: target}); !exact {
			t.Errorf("%s does not name %s: %v", entry, target, err)
		}
	}
	for _, entry := range []string{"localhost:0", "localhost:65536", ".", "*.", "https://a.test"} {
		if new(Hosts).Allow(entry) == nil {
			t.Errorf("%s is accepted", entry)
		}
	}
}

func TestTheAuthorityIsConstrained(t *testing.T) {
	for _, host := range []string{"api.example.com", "127.0.0.1"} {
		a, err := newAuthority([]string{host})
		if err != nil {
			t.Fatal(err)
		}
		block, _ := pem.Decode(a.pem)
		ca, _ := x509.ParseCertificate(block.Bytes)
		leaf, _ := x509.ParseCertificate(a.leaf.Certificate[0])
		roots := x509.NewCertPool()
		roots.AddCert(ca)
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); err != nil {
			t.Error(err)
		}
		boundsNames := len(ca.PermittedDNSDomains) == 1 && ca.PermittedDNSDomainsCritical
		boundsAddresses := len(ca.PermittedIPRanges)+len(ca.ExcludedIPRanges) > 0
		if !boundsNames || !boundsAddresses {
			t.Errorf("%s: names %v, addresses %v", host, ca.PermittedDNSDomains, ca.PermittedIPRanges)
		}
	}
}
