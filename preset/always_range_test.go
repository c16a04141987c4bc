package preset

import "testing"

func TestAnAlwaysEntryCoversNoMoreThanTheRangeThatItShowed(t *testing.T) {
	read := func(p *Preset, byteRange string) *Grant {
		g := &Grant{preset: p, method: "GET", path: "/a", read: true}
		if byteRange != "" {
			g.headers = []Field{{"range", byteRange}}
		}
		return g
	}
	for _, c := range []struct {
		shown, asked string
		covered      bool
	}{
		{"", "bytes=0-9", true},
		{"bytes=0-9", "bytes=0-9", true},
		{"bytes=0-9", "bytes=10-", false},
		{"bytes=0-9", "", false},
	} {
		p := &Preset{}
		p.Always = []Always{{Method: "GET", Path: "/a", Digest: read(p, c.shown).AlwaysDigest()}}
		if read(p, c.asked).isAlwaysAllowed() != c.covered {
			t.Errorf("%+v", c)
		}
	}
}
