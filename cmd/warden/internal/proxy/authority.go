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

const (
	authorityName = "Warden run"
	// AuthorityHash is OpenSSL's hash of that name, under which it looks for the authority in a folder.
	AuthorityHash = "4d5463dc"
)

// An authority signs one certificate, for this run's hosts, and its key is then dropped.
type authority struct {
	// pem is the authority's own certificate.
	pem  []byte
	leaf tls.Certificate
}

func newAuthority(hosts []string) (authority, error) {
	leafTemplate := newLeafTemplate(hosts)
	caTemplate := newCATemplate(leafTemplate)
	caDER, caKey, err := issue(caTemplate, caTemplate, nil)
	if err != nil {
		return authority{}, err
	}
	ca, err := x509.ParseCertificate(caDER)
	if err != nil {
		return authority{}, err
	}
	leafDER, leafKey, err := issue(leafTemplate, ca, caKey)
	if err != nil {
		return authority{}, err
	}
	return authority{
		pem:  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER}),
		leaf: tls.Certificate{Certificate: [][]byte{leafDER}, PrivateKey: leafKey},
	}, nil
}

func newLeafTemplate(hosts []string) *x509.Certificate {
	now := time.Now()
	leaf := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"Warden"}},
		NotBefore:   now.Add(-time.Hour),
		NotAfter:    now.AddDate(0, 3, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		ip := net.ParseIP(host)
		switch {
		case ip == nil:
			leaf.DNSNames = append(leaf.DNSNames, host)
		case ip.To4() != nil:
			leaf.IPAddresses = append(leaf.IPAddresses, ip.To4())
		default:
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		}
	}
	return leaf
}

// newCATemplate describes an authority that can vouch only for leaf's hosts.
func newCATemplate(leaf *x509.Certificate) *x509.Certificate {
	ca := &x509.Certificate{
		Subject:                     pkix.Name{CommonName: authorityName},
		NotBefore:                   leaf.NotBefore,
		NotAfter:                    leaf.NotAfter,
		IsCA:                        true,
		BasicConstraintsValid:       true,
		MaxPathLenZero:              true,
		KeyUsage:                    x509.KeyUsageCertSign,
		PermittedDNSDomains:         leaf.DNSNames,
		PermittedDNSDomainsCritical: true,
	}
	for _, ip := range leaf.IPAddresses {
		bits := 8 * len(ip)
		ca.PermittedIPRanges = append(ca.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(bits, bits)})
	}
	// With no constraint on names, or none on addresses, all of them would be allowed.
	if leaf.DNSNames == nil {
		ca.PermittedDNSDomains = []string{"invalid"}
	}
	if leaf.IPAddresses == nil {
		ca.ExcludedIPRanges = []*net.IPNet{
			{IP: make(net.IP, net.IPv4len), Mask: net.CIDRMask(0, 32)},
			{IP: make(net.IP, net.IPv6len), Mask: net.CIDRMask(0, 128)},
		}
	}
	return ca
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
