package userconfig

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Known is what files of known_hosts say of one host.
type Known struct {
	// Own are the host's keys, and Authorities those that may vouch for it. Neither has a key that is revoked.
	Own, Authorities []ssh.PublicKey
	// Revoked has every revoked key, since ssh refuses those from any host.
	Revoked []ssh.PublicKey
}

// LookUp finds a host and port in files. Like ssh, it passes over a missing file and a damaged line.
func LookUp(files []string, address string) (Known, error) {
	var known Known
	var lines []string
	var markers []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Known{}, err
		}
		for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\ufeff"))) {
			marker, hosts, key, _, _, err := ssh.ParseKnownHosts(withoutComment(line))
			switch {
			case err != nil:
			case marker == "revoked":
				known.Revoked = append(known.Revoked, key)
			case marker == "" || marker == "cert-authority":
				lines = append(lines, knownLine(hosts, key))
				markers = append(markers, marker)
			}
		}
	}
	matches, err := matchingLines(lines, address)
	for _, match := range matches {
		switch {
		case Contains(known.Revoked, match.Key):
		case markers[match.Line-1] == "":
			known.Own = append(known.Own, match.Key)
		default:
			known.Authorities = append(known.Authorities, match.Key)
		}
	}
	return known, err
}

// withoutComment drops the words after the key, of which the library takes only one or two.
func withoutComment(line []byte) []byte {
	words := bytes.Fields(line)
	count := 3
	if bytes.HasPrefix(bytes.TrimSpace(line), []byte("@")) {
		count++
	}
	return bytes.Join(words[:min(count, len(words))], []byte(" "))
}

// knownLine returns a line with no marker. Names are in lower case, but a hashed one is in base64.
func knownLine(hosts []string, key ssh.PublicKey) string {
	patterns := strings.Join(hosts, ",")
	if !strings.HasPrefix(patterns, "|") {
		patterns = strings.ToLower(patterns)
	}
	return patterns + " " + string(ssh.MarshalAuthorizedKey(key))
}

// matchingLines leaves hashes, wildcards and negations to the library. That reads only files, and tells which lines
// match only when it is shown a key that is in none of them.
func matchingLines(lines []string, address string) ([]knownhosts.KnownKey, error) {
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }() // It holds only public keys.
	_, err = file.WriteString(strings.Join(lines, ""))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	check, err := knownhosts.New(file.Name())
	if err != nil {
		return nil, err
	}
	stranger, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil, err
	}
	err = check(address, &net.TCPAddr{}, stranger)
	if mismatch, isMismatch := errors.AsType[*knownhosts.KeyError](err); isMismatch {
		return mismatch.Want, nil
	}
	return nil, err
}

// Contains reports whether wanted is one of keys.
func Contains(keys []ssh.PublicKey, wanted ssh.PublicKey) bool {
	for _, key := range keys {
		if bytes.Equal(key.Marshal(), wanted.Marshal()) {
			return true
		}
	}
	return false
}
