package httpapi

import (
	"os"
	"strings"
	"testing"

	"github.com/warden/warden/preset"
)

// Each line of testdata/templates/NAME.txt is "read|write|refused METHOD PATH [BODY]".
func TestTemplates(t *testing.T) {
	for _, name := range preset.TemplateNames() {
		t.Run(name, func(t *testing.T) {
			template, _ := preset.FindTemplate(name)
			p := parse(t, string(template.Data))
			readOnly := strings.HasSuffix(name, "-read")
			if p.Rules.About().Warning != "" || p.Description == "" || template.Token == "" || len(p.Secrets()) == 0 || readOnly && p.Window != 300 {
				t.Error("it needs paths, a description, a Token comment, a secret and, if it reads, a window of 300")
			}
			if strings.Contains(string(template.Data), `"auto"`) || len(p.Always) > 0 {
				t.Error("it must not be auto")
			}
			cases, err := os.ReadFile("testdata/templates/" + name + ".txt")
			if err != nil {
				t.Fatal(err)
			}
			counts := map[string]int{}
			for line := range strings.Lines(string(cases)) {
				if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
					continue
				}
				words := append(strings.SplitN(line, " ", 4), "")
				g, refusal := check(p, Request{Method: words[1], Path: words[2], Body: []byte(words[3])})
				got := "refused"
				if refusal == nil {
					got = map[bool]string{true: "read", false: "write"}[g.read]
				} else if strings.HasPrefix(string(refusal.Code), "invalid") {
					got = "invalid"
				}
				if counts[got]++; got != words[0] {
					t.Errorf("%s: got %s %v", line, got, refusal)
				}
			}
			if counts["read"] < 2 || counts["refused"] < 2 || readOnly && counts["write"] > 0 {
				t.Errorf("cases: %v", counts)
			}
		})
	}
}
