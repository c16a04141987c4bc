package db

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/warden/warden/preset"
)

const fingerprintPrefix = "SHA256:"

func fingerprintOf(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.Raw)
	return fingerprintPrefix + hex.EncodeToString(sum[:])
}

// cleanFingerprint takes a fingerprint as Warden or openssl prints it. An empty one stays empty.
func cleanFingerprint(text string) (string, error) {
	digits := strings.ToLower(strings.TrimSpace(text))
	if digits == "" {
		return "", nil
	}
	digits = strings.TrimPrefix(strings.TrimPrefix(digits, "sha256:"), "sha256 fingerprint=")
	digits = strings.ReplaceAll(digits, ":", "")
	if sum, err := hex.DecodeString(digits); err != nil || len(sum) != sha256.Size {
		return "", errors.New("must be a certificate's SHA-256 fingerprint, in hex")
	}
	return fingerprintPrefix + digits, nil
}

// secure makes config, which trusts what the user does, fit for the preset's server. It returns nil if TLS is off.
func (p *Rules) secure(config *tls.Config) *tls.Config {
	if p.TLS == tlsOff {
		return nil
	}
	config.ServerName = p.Host
	if p.Certificate == "" {
		return config
	}
	config.InsecureSkipVerify = true // The pin takes the place of the chain and the name.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if fingerprintOf(state.PeerCertificates[0]) == p.Certificate {
			return nil
		}
		return CertificateChanged.Refuse("%s shows another certificate than the one that the user accepted, "+
			"so nothing was sent; tell the user", preset.Loggable(p.address()))
	}
	return config
}

// witness has config call saw with the server's certificate, and why that is not trusted if it is not. It accepts no
// more than it did.
func witness(config *tls.Config, saw func(shown *x509.Certificate, distrust error)) {
	verify := config.VerifyConnection
	if verify == nil {
		verify = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{DNSName: config.ServerName, Roots: config.RootCAs}
			options.Intermediates = x509.NewCertPool()
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	config.InsecureSkipVerify = true // The same check is made below.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		distrust := verify(state)
		saw(state.PeerCertificates[0], distrust)
		return distrust
	}
}
