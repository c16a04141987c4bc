package home

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"maps"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/atomicfile"
)

// fingerprintsFile spares a run the reading of each value from the store, which is slow and may prompt. It is
// sealed with a key in the root. What it lacks is read again, so it may be lost.
const fingerprintsFile = "fingerprints"

// keepsFingerprints reports whether the file is worth having. A small file store is read as quickly.
func (p *Policy) keepsFingerprints() bool {
	const smallStore = 100
	return p.store.InOS() || len(p.manifest.Secrets) > smallStore
}

// A datedFingerprint is that of the value which a secret got at a time.
type datedFingerprint struct {
	Rotated     int64                `json:"rotated"`
	Fingerprint keychain.Fingerprint `json:"fingerprint"`
}

// fingerprints are by the secret's key.
type fingerprints map[string]datedFingerprint

// Recogniser returns what finds the stored values in a text. It runs no command and raises no prompt, so it does not
// know a value that comes from a command, or one that an earlier version stored in a keyring that guards each item.
//
// It changes nothing on disk. remember, which may fail without harm, makes the next call quick.
func (p *Policy) Recogniser() (r keychain.Recogniser, remember func() error, err error) {
	known := p.readFingerprints()
	remember = func() error { return nil }
	var readable *keychain.Store
	var all []keychain.Fingerprint
	for key, info := range p.manifest.Secrets {
		if _, isKnown := known[key]; !isKnown && len(info.Command) == 0 {
			if readable == nil {
				readable, err = p.store.Unprompted()
			}
			if err != nil {
				return keychain.Recogniser{}, nil, err
			}
			entry, _ := readable.Get(key) // A value that cannot be read gets a fingerprint that matches nothing.
			known[key] = datedFingerprint{Rotated: info.Rotated.UnixNano(), Fingerprint: entry.Value.Fingerprint()}
		}
		all = append(all, known[key].Fingerprint)
	}
	if readable != nil && p.keepsFingerprints() {
		remember = func() error { return p.home.rememberFingerprints(known) }
	}
	return keychain.NewRecogniser(all), remember, nil
}

// rememberFingerprints leaves the manifest as it is, since no policy has changed.
func (h *Home) rememberFingerprints(learnt fingerprints) error {
	return h.folder.exclusively(func() error {
		t, err := begin(h)
		if err != nil {
			return err
		}
		if t.lost != nil {
			return t.lost
		}
		if t.addSealingKey() {
			if err := t.store.Batch(t.writeItems); err != nil {
				return err
			}
		}
		maps.Copy(learnt, t.readFingerprints())
		return t.writeFingerprints(learnt)
	})
}

// addSealingKey gives the root its key if it needs one, and reports whether it did.
func (t *tx) addSealingKey() bool {
	if !t.keepsFingerprints() || t.root.SealingKey != "" {
		return false
	}
	t.root.SealingKey = rand.Text()
	return true
}

// noteFingerprints keeps those of the values that a committed change has read or written.
func (t *tx) noteFingerprints() {
	if !t.keepsFingerprints() || len(t.entries) == 0 {
		return
	}
	known := t.readFingerprints()
	for key, entry := range t.entries {
		if entry != nil {
			known[key] = datedFingerprint{Rotated: entry.Rotated.UnixNano(), Fingerprint: entry.Value.Fingerprint()}
		}
	}
	_ = t.writeFingerprints(known) // What is not in the file is read again.
}

// readFingerprints returns those in the file that are of the secrets' present values.
func (p *Policy) readFingerprints() fingerprints {
	sealed, err := readRegular(p.home.Path(fingerprintsFile))
	if err != nil || p.root.SealingKey == "" {
		return fingerprints{}
	}
	plain, err := p.sealer().Open(nil, nil, sealed, nil)
	known := fingerprints{}
	if err != nil || json.Unmarshal(plain, &known) != nil {
		return fingerprints{}
	}
	maps.DeleteFunc(known, func(key string, dated datedFingerprint) bool {
		info, isListed := p.manifest.Secrets[key]
		return !isListed || info.Rotated.UnixNano() != dated.Rotated
	})
	return known
}

func (p *Policy) writeFingerprints(known fingerprints) error {
	plain, err := json.Marshal(known)
	if err != nil {
		return err
	}
	sealed := p.sealer().Seal(nil, nil, plain, nil) // The sealer draws its own nonce.
	return atomicfile.Replace(p.home.Path(fingerprintsFile), bytes.NewReader(sealed), 0o600)
}

func (p *Policy) sealer() cipher.AEAD {
	key := sha256.Sum256([]byte(p.root.SealingKey))
	// Neither call fails with AES and a key of this size.
	block, _ := aes.NewCipher(key[:])
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}
