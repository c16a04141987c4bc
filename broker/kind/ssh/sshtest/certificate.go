package sshtest

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/sshkey"
)

// Certify returns a certificate of type ssh.UserCert or ssh.HostCert, in which k vouches that key is principal's.
func (k Key) Certify(t testing.TB, certType uint32, key ssh.PublicKey, principal string) *ssh.Certificate {
	t.Helper()
	certificate := &ssh.Certificate{
		Key: key, CertType: certType, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity,
	}
	must(t, certificate.SignCert(rand.Reader, k.Signer))
	return certificate
}

// Trust has later connections show a certificate for HostKey, in which authority names the host as principal. They
// also let in each user whom authority has certified.
func (s *OpenSSH) Trust(authority Key, principal string) {
	s.t.Helper()
	s.write("host_certificate", sshkey.Line(authority.Certify(s.t, ssh.HostCert, s.HostKey, principal)))
	s.write("authority", sshkey.Line(authority.PublicKey()))
	config, err := os.ReadFile(filepath.Join(s.dir, "sshd_config"))
	must(s.t, err)
	s.write("sshd_config", string(config)+
		"HostCertificate "+s.dir+"/host_certificate\nTrustedUserCAKeys "+s.dir+"/authority\n")
}
