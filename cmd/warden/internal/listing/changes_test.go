package listing_test

import (
	"strings"
	"testing"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
)

func TestEveryEffectHasASentence(t *testing.T) {
	for effectType := home.EffectType(1); effectType <= home.LastEffectType; effectType++ {
		sentence := listing.Effects([]home.Effect{{Type: effectType}})[0]
		if !strings.HasSuffix(sentence, ".") {
			t.Errorf("effect %d is worded %q", effectType, sentence)
		}
	}
}

func TestAChangeShowsItsDifferenceAndEffects(t *testing.T) {
	got := listing.Change(home.Change{
		Name:    "api",
		Before:  "approval = \"prompt\"\n",
		After:   "approval = \"auto\"\n",
		Effects: []home.Effect{{Type: home.SecretBound, Secret: home.SecretID{Name: "key"}, List: []string{"a", "b"}}},
	})
	const want = `api has changed
@@ -1,1 +1,1 @@
-approval = "prompt"
+approval = "auto"
Secret key is bound to a, b.
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}
