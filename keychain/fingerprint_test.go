package keychain_test

import (
	"strings"
	"testing"

	"github.com/warden/warden/keychain"
)

func TestARecogniserFindsLongValuesAnywhereAndShortOnesAlone(t *testing.T) {
	var fingerprints []keychain.Fingerprint
	for _, value := range []string{"", "true", "sesame", "prefix-one", "prefix-two ", "prefix-three"} {
		fingerprints = append(fingerprints, keychain.NewSecret(value).Fingerprint())
	}
	recogniser := keychain.NewRecogniser(fingerprints)
	for text, want := range map[string]string{
		"true": "", "sesame": "sesame", "sesame oil": "", "prefix-on": "",
		"xprefix-twoprefix-three": "prefix-two prefix-three",
	} {
		var found []string
		recogniser.Find(text, func(start, end int) { found = append(found, text[start:end]) })
		if got := strings.Join(found, " "); got != want {
			t.Errorf("in %q: %q", text, got)
		}
	}
}
