package httpapi

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A templateCase is a line of testdata/templates/NAME.txt: "read|write:EFFECT|refused METHOD PATH [BODY]".
type templateCase struct {
	line, want string
	// effect names what a write does. Two writes must share a window if, and only if, they have the same effect.
	// A write whose effect is "any" must take no window.
	effect  string
	request Request
}

func readTemplateCases(t *testing.T, name string) []templateCase {
	t.Helper()
	text, err := os.ReadFile("testdata/templates/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	var cases []templateCase
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		words := strings.SplitN(line, " ", 4)
		c := templateCase{line: line, request: Request{Method: words[1], Path: words[2]}}
		c.want, c.effect, _ = strings.Cut(words[0], ":")
		if len(words) == 4 {
			c.request.Body = []byte(words[3])
		}
		cases = append(cases, c)
	}
	return cases
}

// httpTemplates returns the names of the templates that are of this kind, which is that of a file with no type.
func httpTemplates() []string {
	return slices.DeleteFunc(preset.TemplateNames(), func(name string) bool {
		template, _ := preset.FindTemplate(name)
		return strings.Contains(string(template.Data), "\ntype = ")
	})
}

func parseTemplate(t *testing.T, name string) *kind.Preset {
	t.Helper()
	template, _ := preset.FindTemplate(name)
	return parse(t, string(template.Data))
}

func TestEveryTemplateIsCompleteAndAsks(t *testing.T) {
	for _, name := range httpTemplates() {
		template, _ := preset.FindTemplate(name)
		p := parseTemplate(t, name)
		if p.Rules.About().Warning != "" || p.Description == "" || template.Token == "" || len(p.Secrets()) == 0 {
			t.Errorf("%s needs paths, a description, a Token comment and a secret", name)
		}
		if strings.HasSuffix(name, "-read") && p.Window != 300 {
			t.Errorf("%s needs a window of 300", name)
		}
		if strings.Contains(string(template.Data), `"auto"`) || len(p.Always) > 0 {
			t.Errorf("%s must not be auto", name)
		}
	}
}

// classify keeps a malformed case from passing as one that the template refuses.
func classify(g *Grant, refusal *preset.Refusal) string {
	switch {
	case refusal != nil && strings.HasPrefix(string(refusal.Code), "invalid"):
		return "invalid"
	case refusal != nil:
		return "refused"
	case g.read:
		return "read"
	default:
		return "write"
	}
}

func TestWhatTemplatesAdmit(t *testing.T) {
	for _, name := range httpTemplates() {
		t.Run(name, func(t *testing.T) {
			p := parseTemplate(t, name)
			counts := map[string]int{}
			for _, c := range readTemplateCases(t, name) {
				g, refusal := check(p, c.request)
				got := classify(g, refusal)
				counts[got]++
				if got != c.want {
					t.Errorf("%s: got %s %v", c.line, got, refusal)
				}
			}
			hasReads := !strings.HasSuffix(name, "-upload")
			if hasReads && counts["read"] < 2 || counts["refused"] < 2 {
				t.Errorf("there are too few cases: %v", counts)
			}
			if strings.HasSuffix(name, "-read") && counts["write"] > 0 {
				t.Error("it admits a write")
			}
		})
	}
}

func TestATemplatesWindowCoversOneEffect(t *testing.T) {
	for _, name := range httpTemplates() {
		t.Run(name, func(t *testing.T) {
			p := parseTemplate(t, name)
			effectOfScope := map[string]string{}
			effects := map[string]bool{}
			for _, c := range readTemplateCases(t, name) {
				if c.want != "write" {
					continue
				}
				g, refusal := check(p, c.request)
				if refusal != nil || c.effect == "" {
					t.Fatalf("%s must be admitted, and name its effect: %v", c.line, refusal)
				}
				scope := g.Action().Scope
				if (scope == "") != (c.effect == "any") {
					t.Errorf("%s has the window %q", c.line, scope)
				}
				if scope == "" {
					continue
				}
				if other, isKnown := effectOfScope[scope]; isKnown && other != c.effect {
					t.Errorf("a window for %q covers both %s and %s", scope, other, c.effect)
				}
				effectOfScope[scope] = c.effect
				effects[c.effect] = true
			}
			if len(effects) != len(effectOfScope) {
				t.Errorf("one effect needs several windows: %v", effectOfScope)
			}
		})
	}
}
