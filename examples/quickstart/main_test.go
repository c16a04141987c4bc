package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestQuickstart(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err, "\n", out.String())
	}
	rest := out.String()
	for _, want := range []string{
		"HTTP 200 OK",
		"9007199254740993",
		"warden: path_not_allowed",
		`"Bearer [redacted]"`,
		"DECISION",
		"refused",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, want)
		if !found {
			t.Fatalf("%q is missing, or out of order, in:\n%s", want, &out)
		}
	}
	if regexp.MustCompile(`demo_[A-Z2-7]{26}`).MatchString(out.String()) {
		t.Errorf("the token is in:\n%s", &out)
	}
}
