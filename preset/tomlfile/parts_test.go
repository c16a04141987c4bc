package tomlfile_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/warden/warden/preset/tomlfile"
)

type sharedPart struct {
	Type   string
	Window int
	Env    map[string]struct{ Secret string }
}

type kindPart struct {
	Port int
	Env  map[string]struct{ Host string }
}

func (k *kindPart) CheckLimits() error {
	if k.Port > 65535 {
		return tomlfile.Errorf("port", "too high")
	}
	return nil
}

// decodeParts loads text as a preset is loaded: first the shared keys, and then the kind's.
func decodeParts(text string, shared *sharedPart, kind *kindPart) error {
	file, err := tomlfile.Open("f", []byte(text))
	if err != nil {
		return err
	}
	return file.DecodeInParts(func(decode func(into any) error) error {
		if err := decode(shared); err != nil {
			return err
		}
		if shared.Window < 0 {
			return tomlfile.Errorf("window", "negative")
		}
		if err := decode(kind); err != nil {
			return err
		}
		if shared.Type != "" {
			return tomlfile.Errorf("type", "no such kind")
		}
		if kind.Port == 0 {
			return errors.New("no port")
		}
		return nil
	})
}

func TestPartsShareADocumentAndItsTables(t *testing.T) {
	var shared sharedPart
	var kind kindPart
	if err := decodeParts("window = 5\nport = 22\n[env.a]\nsecret = 's'\nhost = 'h'\n", &shared, &kind); err != nil {
		t.Fatal(err)
	}
	if shared.Window != 5 || shared.Env["a"].Secret != "s" || kind.Port != 22 || kind.Env["a"].Host != "h" {
		t.Errorf("got %+v and %+v", shared, kind)
	}
}

func TestPartsReportTheLikeliestFault(t *testing.T) {
	for text, want := range map[string]string{
		"port = 1\nprot = 2":             "f:2: prot: unknown key",
		"port = 1\n[env.a]\nhots = 'h'":  "f:3: env.a.hots: unknown key",
		"port = 1\nPort = 2":             "f:1: Port: also written as port",
		"window = 1":                     "f: no port",
		"prot = 1":                       "f:1: prot: unknown key",
		"port = 70000":                   "f:1: port: too high",
		"port = 1\nwindow = -1":          "f:2: window: negative",
		"other = 1\ntype = 'x'":          "f:2: type: no such kind",
		"env.a.host = 'h'\nport = 'one'": "f:2: port: has the wrong type",
		"port = ":                        "f:1: ",
	} {
		got := fmt.Sprint(decodeParts(text, new(sharedPart), new(kindPart)))
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAPartsFailureCannotBeIgnored(t *testing.T) {
	file, err := tomlfile.Open("f", []byte("port = 70000"))
	if err != nil {
		t.Fatal(err)
	}
	err = file.DecodeInParts(func(decode func(into any) error) error {
		_ = decode(new(kindPart))
		return nil
	})
	if fmt.Sprint(err) != "f:1: port: too high" {
		t.Errorf("got %v", err)
	}
}
