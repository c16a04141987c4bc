package httpapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warden/warden/preset"
)

func TestASegmentIsSentAsOne(t *testing.T) {
	expect(t, parse(t, base+`allowed_paths = [
  '/projects/(?P<segment>.+)/issues',
  '/projects/(?<segment>.+)/files/(?P<segment>.+)/raw',
  '/each(/(?P<segment>[a-z]/[a-z]))+',
  '/part/v(?P<segment>.+)',
  '(?i)/any/(?P<segment>é.+)',
]`), map[string]string{
		"GET /projects/g%2Fp/issues":       "prompt",
		"GET /projects/g%2fsub%2fp/issues": "prompt",
		"GET /projects/42/issues":          "prompt",
		"GET /projects/g%2Fissues/issues":  "prompt",
		"GET /projects/g/p/issues":         "path_not_allowed",
		"GET /projects/g%2Fissues":         "path_not_allowed",
		"GET /projects%2Fg/issues":         "path_not_allowed",
		"GET /projects/42/hooks%2Fissues":  "path_not_allowed",

		"GET /projects/g%2Fp/files/a%2Ffiles%2Fb/raw": "prompt",
		"GET /projects/g%2Ffiles%2Fp/files/a/raw":     "prompt",
		"GET /projects/g%2Fp/files/a/b/raw":           "path_not_allowed",
		"GET /projects/g%2Fp/files/a%2Fraw":           "path_not_allowed",

		"GET /each/a%2Fb/c%2Fd": "prompt",
		"GET /each/a/b/c%2Fd":   "path_not_allowed",
		"GET /part/v1":          "path_not_allowed",
		"GET /ANY/%C3%89%2Fx":   "prompt",
	})
}

func TestASegmentNarrowsNoDenialOrNearMiss(t *testing.T) {
	p := parse(t, base+`approval = "auto"
allowed_methods = ["GET", "POST"]
allowed_paths = ["/.+"]
denied_paths = ['/denied/(?P<segment>.+)']
rule = [
  {path = '/gone/(?P<segment>.+)', approval = "deny"},
  {path = '/asks/(?P<segment>.+)', approval = "prompt"},
  {path = '/bare/(?P<segment>.+)', query = {}},
  {methods = ["POST"], path = '/once/(?P<segment>.+)', approval = "prompt", no_window = true},
  {methods = ["POST"], path = '/narrow/(?P<segment>.+)', approval = "prompt"},
]`)
	expect(t, p, map[string]string{
		"GET /denied/a/b":   "path_not_allowed",
		"GET /gone/a/b":     "approval_denied",
		"GET /asks/a/b":     "prompt",
		"GET /bare/a/b?x=1": "query_not_allowed",
	})
	for path, want := range map[string]string{"/once/a/b": "", "/narrow/a/b": "POST to /narrow/a/b"} {
		g, refusal := check(p, Request{Method: "POST", Path: path})
		if refusal != nil {
			t.Fatal(refusal)
		}
		if got := g.Action().Scope; got != want {
			t.Errorf("%s has the window %q, want %q", path, got, want)
		}
	}
}

func TestARefusalSaysHowToSendAName(t *testing.T) {
	p := parse(t, base+`allowed_paths = ['/projects/(?P<segment>.+)(/issues)?']`)
	for path, want := range map[string]bool{"/projects/g/p/issues": true, "/projects/g%2Fp/snippets": false} {
		_, refusal := check(p, Request{Path: path})
		if refusal == nil || refusal.Code != PathNotAllowed || strings.Contains(refusal.Reason, "as %2F") != want {
			t.Errorf("%s: got %v", path, refusal)
		}
	}
}

func TestGroupsAreThoseOfTheMatchThatFits(t *testing.T) {
	p := parse(t, base+`allowed_paths = ['/p/(?P<repo>(?P<segment>.+))/files/(?P<file>.+)']`)
	g, refusal := check(p, Request{Path: "/p/g%2F%C3%A9/files/a%2Ffiles%2Fb"})
	if refusal != nil {
		t.Fatal(refusal)
	}
	var got []string
	for _, group := range g.groups(g.rule.path) {
		got = append(got, group.Name+"="+g.path[group.Start:group.End])
	}
	if want := []string{"repo=g/é", "segment=g/é", "file=a/files/b"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A piece is a part of a pattern, which the test matches by trying every way to cut the path.
type piece struct {
	source    string
	isSegment bool
}

func (p piece) String() string {
	if p.isSegment {
		return `(?P<segment>` + p.source + `)`
	}
	return `(?:` + p.source + `)`
}

// A cutPath is a decoded path, and whether each of its bytes is a slash that was sent unencoded.
type cutPath struct {
	text   string
	isReal []bool
}

func (c cutPath) isSegment(start, end int) bool {
	opens := start > 0 && c.isReal[start-1]
	closes := end == len(c.text) || c.isReal[end]
	return opens && closes && !slices.Contains(c.isReal[start:end], true)
}

func (c cutPath) fits(pieces []piece, start int, regexes map[string]*regexp.Regexp) bool {
	if len(pieces) == 0 {
		return start == len(c.text)
	}
	for end := start; end <= len(c.text); end++ {
		if pieces[0].isSegment && !c.isSegment(start, end) {
			continue
		}
		if regexes[pieces[0].source].MatchString(c.text[start:end]) && c.fits(pieces[1:], end, regexes) {
			return true
		}
	}
	return false
}

func drawPath(t *rapid.T) (raw string, path cutPath) {
	for i := range rapid.IntRange(1, 5).Draw(t, "length") {
		slash := "/"
		if i > 0 {
			slash = rapid.SampledFrom([]string{"/", "/", "%2F", "%2f"}).Draw(t, "slash")
		}
		name := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name")
		raw += slash + name
		path.text += "/" + name
		path.isReal = append(path.isReal, slash == "/", false)
	}
	return raw, path
}

func TestAPathFitsIfAndOnlyIfSomeMatchKeepsItsSegments(t *testing.T) {
	sources := []string{
		`.+`, `.+`, `.+?`, `(?s:.)+`, `[^/]+`, `[a/]+`, `[^a]+`, `a|a/b`, `(?i:A/B)`, `\w(/\w){0,2}`, `a\n?`, `[\sb]+`,
	}
	regexes := map[string]*regexp.Regexp{"/": regexp.MustCompile(`^/$`)}
	for _, source := range sources {
		regexes[source] = regexp.MustCompile(`^(?:` + source + `)$`)
	}
	counts := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		var pieces []piece
		source := ""
		for range rapid.IntRange(1, 3).Draw(t, "pieces") {
			next := piece{rapid.SampledFrom(sources).Draw(t, "source"), rapid.Bool().Draw(t, "isSegment")}
			pieces = append(pieces, piece{source: "/"}, next)
			source += "/" + next.String()
		}
		pattern, err := preset.Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		raw, path := drawPath(t)
		g := &Grant{path: path.text, sent: sentPath(raw)}
		want := path.fits(pieces, 0, regexes)
		if g.fits(pattern) != want {
			t.Fatalf("%s fits %s: want %v", raw, source, want)
		}
		for _, group := range g.groups(pattern) {
			if !path.isSegment(group.Start, group.End) {
				t.Fatalf("%s has the group %v in %s", source, group, raw)
			}
		}
		counts[fmt.Sprint(pattern.Matches(path.text), want)]++
	})
	if counts["true true"] < 100 || counts["true false"] < 100 {
		t.Errorf("too few paths matched and then fitted, or did not: %v", counts)
	}
}

// FuzzSegment checks that a path with no encoded slash fits as it would if the group could match no slash.
func FuzzSegment(f *testing.F) {
	f.Add(`/(a|b/c)+?`, "/ab/c/d")
	f.Add(`(?im)^/[^b]{1,3}\b`, "/A/c/d")
	f.Fuzz(func(t *testing.T, source, raw string) {
		withSegment, err := preset.Compile(`(?:` + source + `)/(?P<segment>.+)`)
		plain, errPlain := preset.Compile(`(?:` + source + `)/(?P<segment_>[^/]+)`)
		_, errAlone := regexp.Compile(source)
		path, errPath := decodePath(raw)
		isUsable := err == nil && errPlain == nil && errAlone == nil && errPath == nil
		if !isUsable || len(source) > 100 || strings.Contains(source, "segment") {
			t.Skip()
		}
		fits := withSegment.Fits(sentPath(raw))
		if fits && !withSegment.Matches(path) {
			t.Fatalf("%q fits %s, and does not match it", raw, withSegment)
		}
		if strings.Count(raw, "/") == strings.Count(path, "/") && fits != plain.Matches(path) {
			t.Fatalf("%q fits %s: got %v", raw, withSegment, fits)
		}
	})
}
