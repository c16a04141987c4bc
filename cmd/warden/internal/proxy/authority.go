package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// An authority signs one certificate, for this run's hosts, and its key is then dropped.
type authority struct {
	pem  []byte
	leaf tls.Certificate
}

func newAuthority(hosts []string) (authority, error) {
	now := time.Now()
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Warden run " + rand.Text()[:8]}, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(0, 3, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign, PermittedDNSDomainsCritical: true,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Warden"}}, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		ip := net.ParseIP(host)
		if ip == nil {
			leaf.DNSNames = append(leaf.DNSNames, host)
			continue
		}
		if short := ip.To4(); short != nil {
			ip = short
		}
		leaf.IPAddresses = append(leaf.IPAddresses, ip)
		ca.PermittedIPRanges = append(ca.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
	}
	// A kind of name with no constraint would be allowed in full.
	if ca.PermittedDNSDomains = leaf.DNSNames; leaf.DNSNames == nil {
		ca.PermittedDNSDomains = []string{"invalid"}
	}
	if leaf.IPAddresses == nil {
		ca.ExcludedIPRanges = []*net.IPNet{{IP: make(net.IP, 4), Mask: net.CIDRMask(0, 32)}, {IP: make(net.IP, 16), Mask: net.CIDRMask(0, 128)}}
	}
	caDER, caKey, err := issue(ca, ca, nil)
	if err == nil {
		ca, err = x509.ParseCertificate(caDER)
	}
	if err != nil {
		return authority{}, err
	}
	leafDER, leafKey, err := issue(leaf, ca, caKey)
	return authority{
		pem:  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER}),
		leaf: tls.Certificate{Certificate: [][]byte{leafDER}, PrivateKey: leafKey},
	}, err
}

// issue makes a key and its certificate, which signs itself if there is no signer.
func issue(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) ([]byte, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if signer == nil {
		signer = key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	return der, key, err
}
