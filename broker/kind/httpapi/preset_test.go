package httpapi

import (
	"os"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind"
)

func TestFaultsNameTheirCauseAndLine(t *testing.T) {
	for text, want := range map[string]string{
		base + "\nallow_paths = ['/a']":                         "p.toml:3: allow_paths: unknown key",
		base + "[[rule]]\npath = '/a'\nmethod = 'GET'":          "p.toml:4: rule.method: unknown key",
		base + "[[rule]]\npath = '/a'\n[[rule]]\npath='/('":     "p.toml:5: rule.path:",
		base + "approval = 'prompt'\nApproval = 'auto'":         "Approval: also written as approval",
		base + "approval = 'auto'":                              "auto needs allowed_paths",
		base + "approval = 'yes'":                               "use auto, auto-reads, prompt or deny",
		base + "allowed_paths = []":                             "the list is empty",
		base + "allowed_paths = ['/repos/*']":                   `write "/repos/[^/]+" for one segment or "/repos/.*"`,
		base + "allowed_paths = ['/repos/**']":                  `"/repos/.*"`,
		base + "allowed_paths = ['/repos/{owner}']":             `write "/repos/[^/]+"`,
		base + "allowed_paths = ['/a)|(.*']":                    "not a valid regex",
		base + "allowed_paths = ['user']":                       `write "/user"`,
		base + "allowed_paths = ['/a%2Fb']":                     `write "/a/b"`,
		base + "allowed_paths = ['/s?q=1']":                     "has a query",
		base + "allowed_methods = ['TRACE']":                    `"TRACE" is not one of`,
		base + "allowed_headers = ['X_Forwarded_For']":          "may never set",
		base + "denied_paths = ['/v1/$batch']":                  `write '/v1/\$batch'`,
		base + "expires = 2030-01-01T00:00:00":                  "needs an offset",
		base + "version = 2":                                    "upgrade",
		base + "timeout = -1":                                   "timeout: must be between",
		base + "timeout = 'long'":                               "p.toml:2: timeout: has the wrong type",
		base + "[[rule]]\npath='/a'\napproval='deny'\nquery={}": "for every query",
		"":                                      "base_url: must be a URL",
		"base_url = 'http://example.com'":       "loopback only",
		"base_url = 'http://127.0.0.1.evil.io'": "loopback only",
		"base_url = 'https://a.io/../b'":        "segment",
		"base_url = 'https://a.io/?k=1'":        "query",
	} {
		if _, err := kinds.Parse("p", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFaultsDoNotRepeatAPastedToken(t *testing.T) {
	const token = "madeupAbCdEfGh0123456789zyxw"
	for _, text := range []string{
		base + "auth_bearer = " + token,
		base + "auth_bearer = '" + token + "'",
		"base_url = 'https://u:" + token + "@a.io'",
	} {
		if _, err := kinds.Parse("p", []byte(text)); err == nil || strings.Contains(err.Error(), token[:8]) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestDigestIsOfTheMeaning(t *testing.T) {
	digest := func(text string) string {
		sum, err := parse(t, text).Digest()
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	clean := digest(base + "allowed_paths = ['/a']\n[[rule]]\npath = '/b'")
	// Stored manifests hold digests, so this one must never change.
	if clean != "57bc92f7ff6360bd9c3cf02730b85881fa6f110a71d1b19af2f009c6cfe01c15" {
		t.Errorf("the digest is now %s", clean)
	}
	saved := "\uFEFF# mine\r\nAllowed_Paths=[ ' /a', ]\r\nallowed_methods=['get']\r\n" +
		"approval='Prompt'\r\nbase_url='HTTPS://API.example.com:443/'\r\n[[rule]]\r\npath='/b'"
	if digest(saved) != clean {
		t.Error("spelling changed the digest")
	}
	if digest(base+"allowed_paths = ['/a']\n[[rule]]\npath = '/b'\nquery = {}") == clean {
		t.Error("forbidding every query did not change the digest")
	}
}

// The files in testdata/confirmed use every key, and digests.txt has what the first release stored for each.
func TestWhatTheFirstReleaseConfirmedIsStillConfirmed(t *testing.T) {
	stored, err := os.ReadFile("testdata/confirmed/digests.txt")
	if err != nil || len(stored) == 0 {
		t.Fatal("no digests: ", err)
	}
	for line := range strings.Lines(string(stored)) {
		want, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		text, err := os.ReadFile("testdata/confirmed/" + name)
		if err != nil {
			t.Fatal(err)
		}
		p := parse(t, string(text))
		shown, err := p.TOML()
		if err != nil {
			t.Fatal(err)
		}
		// What `warden confirm` shows must mean the same as the file.
		for _, p := range []*kind.Preset{p, parse(t, shown)} {
			if got, err := p.Digest(); got != want || err != nil {
				t.Errorf("%s has the digest %s, want %s (%v)", name, got, want, err)
			}
		}
	}
}

func TestParseOrigins(t *testing.T) {
	for host, want := range map[string]string{
		"API.example.com":     "https://api.example.com",
		"https://a.io:443/v1": "https://a.io",
		"a.io:8443":           "https://a.io:8443",
		"127.0.0.1:80":        "https://127.0.0.1:80 http://127.0.0.1",
		"[::1]:81":            "https://[::1]:81 http://[::1]:81",
		"http://a.io":         "",
		"*.a.io":              "",
	} {
		if got, _ := ParseOrigins(host); strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}
