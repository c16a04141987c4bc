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
	story := regexp.MustCompile(`(?s)HTTP 200 OK.*9007199254740993.*warden: path_not_allowed.*"Bearer \[redacted\]".*DECISION.*refused`)
	if !story.MatchString(out.String()) || regexp.MustCompile(`demo_[A-Z2-7]{26}`).MatchString(out.String()) {
		t.Error(out.String())
	}
}
