package home_test

import (
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/broker/home"
)

// addKey returns the new key's hash.
func (s *scratch) addKey(key home.Key) string {
	s.t.Helper()
	token, err := s.AddKey(key)
	must(s.t, err)
	return home.HashToken(token)
}

func (s *scratch) admits(hash string) bool {
	s.t.Helper()
	_, ok := s.policy().Key(hash)
	return ok
}

func TestAKeyIsGoodUntilItIsRemovedOrExpires(t *testing.T) {
	s := scratchWithPreset(t)
	expired := s.addKey(home.Key{Name: "old", Admin: true, Expires: time.Now().Add(-time.Second)})
	expectEqual(t, s.admits(expired), false)

	hash := s.addKey(home.Key{Name: "ci", Presets: []string{"api"}})
	expectEqual(t, s.admits(hash), true)
	must(t, s.RemoveKey("ci"))
	expectEqual(t, s.admits(hash), false)
	expectError(t, s.RemoveKey("ci"), home.ErrUnknownKey)
}

func TestAKeysTokenIsInNoFile(t *testing.T) {
	s := newScratch(t)
	token, err := s.AddKey(home.Key{Name: "me", Admin: true})
	must(t, err)
	expectEqual(t, strings.Contains(s.read("manifest.json")+s.read("audit.jsonl"), token), false)
}

func TestAKeyNeedsANewNameAndAScopeThatExists(t *testing.T) {
	s := newScratch(t)
	s.addKey(home.Key{Name: "me", Admin: true})
	for want, key := range map[string]home.Key{
		"already exists": {Name: "me", AllPresets: true},
		"no preset":      {Name: "ci", Presets: []string{"absent"}},
		"no environment": {Name: "ci", AllPresets: true, Env: "absent"},
	} {
		token, err := s.AddKey(key)
		expectErrorText(t, err, want)
		expectEqual(t, token, "")
	}
	expectEqual(t, len(s.policy().Keys()), 1)
}
