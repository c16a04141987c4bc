package upgrade

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/keychain/keychaintest"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

var kinds = kind.Set{httpapi.Kind}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func releasedTemplates(t *testing.T) []preset.Template {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/released.txtar")
	must(t, err)
	var all []preset.Template
	for _, file := range archive.Files {
		all = append(all, preset.NewTemplate(file.Name, file.Data))
	}
	return all
}

// A scratch is an empty home with the file store.
type scratch struct {
	*home.Home
	t *testing.T
}

func newScratch(t *testing.T) scratch {
	t.Helper()
	keychaintest.Isolate()
	t.Parallel()
	dir := t.TempDir()
	h, err := home.Open(filepath.Join(dir, "home"), kinds)
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	_, err = h.InitFile(filepath.Join(dir, "store.key"))
	must(t, err)
	return scratch{h, t}
}

// put writes and confirms presets, by name.
func (s scratch) put(files map[string]string) {
	s.t.Helper()
	for name, text := range files {
		must(s.t, os.MkdirAll(filepath.Dir(s.PresetPath(name)), 0o700))
		must(s.t, os.WriteFile(s.PresetPath(name), []byte(text), 0o600))
	}
	review, err := s.Review()
	must(s.t, err)
	for _, change := range review.Changes {
		must(s.t, change.Fault)
	}
	must(s.t, s.Confirm(review))
}

func (s scratch) plan(name string) *Plan {
	s.t.Helper()
	policy, err := s.Policy()
	must(s.t, err)
	plan, err := NewComparer(kinds, policy).PlanIfDue(name, "")
	must(s.t, err)
	return plan
}

func meaningOf(t *testing.T, data []byte) string {
	t.Helper()
	p, err := kinds.Parse("p", data)
	must(t, err)
	text, err := Meaning(p)
	must(t, err)
	return text
}

// This also fails if the way of naming or digesting parts changes, which would break the records in users' files.
func TestTheTableIsThatOfTheReleasedTemplates(t *testing.T) {
	var want strings.Builder
	for _, template := range releasedTemplates(t) {
		all, err := readParts(kinds.Keys(), template.Name, template.Data)
		must(t, err)
		fmt.Fprintln(&want, template.Name, titleDigest(template.Data), newState(all, nil))
	}
	if got := strings.ReplaceAll(releasedText, "\r", ""); got != want.String() {
		t.Errorf("released.txt is not:\n%s", &want)
	}
}

// This fails if a template is renamed or removed, or changes in a way that its copies cannot follow.
func TestAReleasedCopyBecomesWhatItsFlagsWouldMakeToday(t *testing.T) {
	own := []preset.Setting{{Key: "base_url", Value: "https://own.invalid"}}
	for label, flags := range map[string][]preset.Setting{
		"none": nil,
		"choices": append([]preset.Setting{
			{Key: "description", Value: "mine"}, {Key: "approval", Value: "auto"}, {Key: "window", Value: 7},
			{Key: "headers.X-Mine", Value: "a"}, {Key: "env.test.base_url", Value: "https://test.invalid"},
			{Key: "token_env", Value: []string{"MINE"}},
		}, own...),
		"paths": {
			{Key: "allowed_paths", Value: []string{"/a", `/b/\d+`}},
			{Key: "denied_paths", Value: []string{"/c"}},
		},
		"secret": {{Key: "auth_header", Value: "mine"}, {Key: "auth_header_name", Value: "X-Key"}},
	} {
		t.Run(label, func(t *testing.T) {
			if label != "choices" {
				keychaintest.Stress(t)
			}
			s := newScratch(t)
			copies := map[string]string{}
			fresh := map[string]string{}
			for _, old := range releasedTemplates(t) {
				given := flags
				for _, flag := range old.Needs {
					key := strings.ReplaceAll(flag[len("--"):], "-", "_")
					if key == "base_url" {
						given = append(given[:len(given):len(given)], own...)
					} else if label != "secret" {
						given = append(given[:len(given):len(given)], preset.Setting{Key: key, Value: "mine"})
					}
				}
				copies["my-"+old.Name] = composeAsReleased(t, old, given)
				current, err := Load(old.Name)
				must(t, err)
				data, err := Compose(kinds, current, given)
				must(t, err)
				if meaningOf(t, current.Data) == meaningOf(t, old.Data) {
					data = []byte(copies["my-"+old.Name]) // No upgrade is due.
				}
				fresh["my-"+old.Name] = meaningOf(t, data)
			}
			s.put(copies)
			s.expectUpgradesTo(copies, fresh)
		})
	}
}

// composeAsReleased writes a copy as the first release did, whose flags for lists only replaced the template's.
func composeAsReleased(t *testing.T, template preset.Template, given []preset.Setting) string {
	t.Helper()
	isList := func(s preset.Setting) bool { return strings.HasSuffix(s.Key, "_paths") }
	data, err := kinds.Compose(template, slices.DeleteFunc(slices.Clone(given), isList))
	must(t, err)
	file, err := tomlfile.Open(template.Name, data)
	must(t, err)
	for _, setting := range given {
		if isList(setting) {
			must(t, file.Set(setting.Key, setting.Value))
		}
	}
	return string(file.Bytes())
}

func (s scratch) expectUpgradesTo(copies, want map[string]string) {
	var all []home.Replacement
	for name, text := range copies {
		got := meaningOf(s.t, []byte(text))
		if plan := s.plan(name); plan != nil {
			got = plan.After
			all = append(all, plan.Replacement)
			if plan.Obstacle != nil {
				s.t.Errorf("%s: %v", name, plan.Obstacle)
			}
		}
		if got != want[name] {
			s.t.Errorf("%s became\n%s\nand not\n%s", name, got, want[name])
		}
	}
	_, err := s.UpgradePresets(all)
	must(s.t, err)
	for name := range copies {
		if s.plan(name) != nil {
			s.t.Errorf("%s is still due", name)
		}
	}
}

const team = `base_url = "https://api.example.com"
auth_bearer = "key"
allowed_paths = ["/a"]
window = 60
`

// follow makes the preset "p" from the template before, lets edit change its file, and plans the move to after.
func (s scratch) follow(before, after string, edit func(string) string, given ...preset.Setting) *Plan {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "team.toml")
	data, err := Compose(kinds, preset.NewTemplate(path, []byte(before)), given)
	must(s.t, err)
	s.put(map[string]string{"p": edit(string(data))})
	must(s.t, os.WriteFile(path, []byte(after), 0o600))
	return s.plan("p")
}

func unedited(text string) string { return text }

func replacing(old, with string) func(string) string {
	return func(text string) string { return strings.Replace(text, old, with, 1) }
}

func TestAnUpgradeKeepsWhatTheUserChose(t *testing.T) {
	const entries = "[[always]]\nmethod = 'GET'\npath = '/a'\n" +
		"[[allow]]\nmethod = 'PUT'\npath = '/z'\napproval = 'auto'\n"
	newer := strings.NewReplacer(`"/a"`, `"/a", "/b"`, "60", "90\ntimeout = 5").Replace(team)
	later := func(text string) string { return text + "expires = 2100-01-01T00:00:00Z\n" + entries }
	// The flag gave the very value that the template had.
	plan := newScratch(t).follow(team, newer, later, preset.Setting{Key: "window", Value: 60})
	want := meaningOf(t, []byte(later(strings.Replace(newer, "90", "60", 1))))
	if plan.After != want || plan.Obstacle != nil || plan.NeedsAuto || len(plan.Missed) != 1 {
		t.Errorf("got %+v", plan)
	}
}

func TestWhatHoldsAnUpgradeBack(t *testing.T) {
	s := newScratch(t)
	wider := strings.Replace(team, `"/a"`, `"/a", "/b"`, 1)
	for _, more := range []string{
		"auto_before_push = true", "public_paths = ['/c']",
		"approval = 'auto-reads'", "[[rule]]\npath = '/c'\napproval = 'auto'", "[env.a]\napproval = 'auto'",
		"[[always]]\nmethod = 'GET'\npath = '/a'", "[[allow]]\nmethod = 'GET'\npath = '/c'\napproval = 'auto'",
	} {
		if !s.follow(team, team+more, unedited).NeedsAuto {
			t.Errorf("%s needs no consent", more)
		}
	}
	if !s.follow(team, wider, replacing("window", "approval = 'auto'\nwindow")).NeedsAuto {
		t.Error("a new path of an auto preset needs no consent")
	}
	for _, moved := range []string{
		strings.Replace(team, "api.", "other.", 1), strings.Replace(team, `"key"`, `"other"`, 1),
		team + "[env.a]\nbase_url = 'https://other.example.com'",
	} {
		if plan := s.follow(team, moved, unedited); !errors.Is(plan.Obstacle, ErrMovesSecret) {
			t.Errorf("%s: %v", moved, plan.Obstacle)
		}
	}
	for _, edit := range []func(string) string{
		replacing(`"/a"`, `"/mine"`), replacing("window", "denied_paths = ['/b']\nwindow"),
		func(text string) string { return text + "[[rule]]\npath = '/mine'\n" },
	} {
		if _, isEdited := errors.AsType[*EditedError](s.follow(team, wider, edit).Obstacle); !isEdited {
			t.Errorf("this edit would be undone:\n%s", edit(team))
		}
		if s.follow(team, "# Only a comment is new.\n"+team, edit) != nil {
			t.Error("an upgrade is due, although the template means the same")
		}
	}
}

func TestAnEntryThatTheUserRemovedStaysOut(t *testing.T) {
	const entry = "[[always]]\nmethod = 'GET'\npath = '/a'\n"
	s := newScratch(t)
	plan := s.follow(team+entry, strings.Replace(team, "60", "90", 1)+entry, replacing(entry, ""))
	if strings.Contains(plan.After, "always") || !strings.Contains(plan.After, "90") {
		t.Error(plan.After)
	}
}

func TestAnUpgradeIsOfTheFileThatWasShown(t *testing.T) {
	s := newScratch(t)
	plan := s.follow(team, team+"timeout = 5", unedited)
	s.put(map[string]string{"p": string(plan.Old) + "approval = 'deny'\n"})
	if _, err := s.UpgradePresets([]home.Replacement{plan.Replacement}); !errors.Is(err, home.ErrStaleUpgrade) {
		t.Error(err)
	}
}

func TestAnUpgradeKeepsTheUsersLimitsAndGainsTheTemplates(t *testing.T) {
	s := newScratch(t)
	asRule := strings.Replace(team, `allowed_paths = ["/a"]`, "", 1) + "[[rule]]\npath = '/a'"
	plan := s.follow(team, asRule, unedited, preset.Setting{Key: "allowed_paths", Value: []string{"/mine"}})
	if plan.Obstacle != nil || !strings.Contains(plan.After, `rules_within = ["allowed_paths"]`) {
		t.Errorf("the user's paths would no longer limit it: %+v", plan)
	}
	masked := preset.Setting{Key: "hidden_fields", Value: []string{"mine"}}
	plan = s.follow(team, team+"hidden_fields = ['token']", unedited, masked)
	if plan == nil || len(plan.Missed) > 0 || !strings.Contains(plan.After, `hidden_fields = ["token", "mine"]`) {
		t.Errorf("the template's new mask is lost: %+v", plan)
	}
}

func TestALongerWindowNeedsConsentWhereEveryYesOpensIt(t *testing.T) {
	s := newScratch(t)
	longer := strings.Replace(team, "60", "90", 1)
	if s.follow(team, longer, unedited).NeedsAuto {
		t.Error("a window that only a person's key opens needs consent")
	}
	program, err := os.Executable()
	must(t, err)
	must(t, os.WriteFile(s.Path(home.ConfigFile), fmt.Appendf(nil, "[approval]\ncommand = [%q]\n", program), 0o600))
	if !s.follow(team, longer, unedited).NeedsAuto {
		t.Error("a window that each approval opens needs no consent")
	}
}
