package tomlfile_test

import (
	"testing"

	"github.com/warden/warden/preset/tomlfile"
)

func TestSetKeepsComments(t *testing.T) {
	for _, c := range []struct {
		before string
		key    string
		value  any
		after  string
	}{
		{"# top\na = \"x # y\"  # why\nb = 1\n", "a", "z", "# top\na = \"z\"  # why\nb = 1\n"},
		{"A = 1\r\n# end", "a", 2, "a = 2\r\n# end\r\n"},
		{"a = [\n  'x', # first\n  '#',\n] # last\n", "a", []string{"y"}, "a = [\"y\"] # first\n # last\n"},
		{"a = 1\n\n# rules\n[[r]]\nb = 1\n", "b", 2, "a = 1\nb = 2\n\n# rules\n[[r]]\nb = 1\n"},
		{"t = '''\nb = 1\n'''\n", "b", 2, "t = '''\nb = 1\n'''\nb = 2\n"},
		{"a = 1\n", "t.k", true, "a = 1\n\n[t]\nk = true\n"},
		{"[t] # mine\n[u]\nk = 1\n", "t.k", 2, "[t] # mine\nk = 2\n[u]\nk = 1\n"},
		{"t.j = 1\n", "t.k", 2, "t.j = 1\nt.k = 2\n"},
		{"a = 1 # gone\nb = 2\n", "a", nil, "# gone\nb = 2\n"},
		{"\xff\xfea\x00=\x001\x00", "a", "\n\"", "a = \"\\n\\\"\"\n"},
	} {
		file, err := tomlfile.Open("f", []byte(c.before))
		if err != nil {
			t.Fatal(err)
		}
		err = file.Set(c.key, c.value)
		if err != nil || string(file.Bytes()) != c.after {
			t.Errorf("setting %s in %q gave %q (%v), want %q", c.key, c.before, file.Bytes(), err, c.after)
		}
	}
}
