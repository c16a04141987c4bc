package guard

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

// lines returns a file with a line for each letter, or none for "-".
func lines(letters string) Version {
	if letters == "-" {
		return Version{}
	}
	var data strings.Builder
	for _, letter := range letters {
		data.WriteString(string(letter) + "\n")
	}
	return Version{Exists: true, Mode: 0o600, Data: []byte(data.String())}
}

func TestMergeKeepsBothChangesOrRefuses(t *testing.T) {
	const conflict = "!"
	for _, c := range []struct{ base, ours, theirs, want string }{
		{"abc", "xbc", "abc", "xbc"},
		{"abc", "abc", "-", "-"},
		{"abc", "xbc", "aby", "xby"},
		{"abcde", "xbcdy", "abzde", "xbzdy"},
		{"abc", "bc", "abcd", "bcd"},
		{"abcde", "xbcde", "xbcdy", "xbcdy"},
		{"abc", "xbc", "ybc", conflict},
		{"abc", "xbc", "ayc", conflict},
		{"abc", "abcx", "abcy", conflict},
		{"abc", "-", "aby", conflict},
		{"-", "a", "b", conflict},
	} {
		got, err := Merge(lines(c.base), lines(c.ours), lines(c.theirs))
		if errors.Is(err, ErrConflict) != (c.want == conflict) || err == nil && !got.Equal(lines(c.want)) {
			t.Errorf("%+v: got %q, %v", c, got.Data, err)
		}
	}
}

// shouting is a judge that shows a file in capitals, and lets each change through in small letters.
type shouting struct{}

func (shouting) Show(_ string, host Version) (Version, error) {
	host.Data = bytes.ToUpper(host.Data)
	return host, nil
}

func (shouting) Divide(change Change) (Verdict, error) {
	change.Edited.Data = bytes.ToLower(change.Edited.Data)
	return Verdict{Harmless: change.Edited, Whole: change.Edited}, nil
}

func TestOfTwoJudgesEitherHidesAndEitherHolds(t *testing.T) {
	for _, judges := range []panel{{Hold{}, shouting{}}, {shouting{}, Hold{}}} {
		shown, err := judges.Show("file", lines("a"))
		if err != nil || !shown.Equal(lines("A")) {
			t.Fatalf("shown as %q, %v", shown.Data, err)
		}
		verdict, err := judges.Divide(Change{Base: lines("a"), Shown: shown, Edited: lines("AB"), Host: lines("a")})
		isHeld := verdict.Harmless.Equal(lines("a")) && len(verdict.Held) == 1
		if err != nil || !isHeld || !verdict.Whole.Equal(lines("ab")) {
			t.Errorf("%+v, %v", verdict, err)
		}
	}
}
