package kindtest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/keychaintest"
	"github.com/warden/warden/preset/tomlfile"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var secretID = home.SecretID{Name: SecretName}

// Home is a scratch home with the file store, as its user sees it.
type Home struct {
	*home.Home
	t testing.TB
}

// NewHome returns a home that has the secret SecretName, and no preset.
func NewHome(t testing.TB, kinds kind.Set) *Home {
	t.Helper()
	keychaintest.Isolate()
	// A test's own folder can have too long a name for a socket.
	dir, err := os.MkdirTemp("", "k")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	h := &Home{Home: open(t, filepath.Join(dir, "home"), kinds), t: t}
	_, err = h.InitFile(filepath.Join(dir, "key"))
	must(t, err)
	_, err = h.AddSecret(home.SecretChange{SecretID: secretID, Value: keychain.NewSecret(Secret)})
	must(t, err)
	return h
}

// OpenHome returns the scratch home that a test has made in dir.
func OpenHome(t testing.TB, dir string, kinds kind.Set) *Home {
	t.Helper()
	keychaintest.Isolate()
	return &Home{Home: open(t, dir, kinds), t: t}
}

func open(t testing.TB, dir string, kinds kind.Set) *home.Home {
	t.Helper()
	h, err := home.Open(dir, kinds)
	must(t, err)
	t.Cleanup(func() { _ = h.Close() }) // A test may have spoilt its log.
	return h
}

// Add adds and confirms a preset.
func (h *Home) Add(name, text string) {
	h.t.Helper()
	p, err := h.Kinds.Parse(name, []byte(text))
	must(h.t, err)
	_, err = h.AddPreset(p, []byte(text))
	must(h.t, err)
}

// Set changes one key of a preset, and confirms that.
func (h *Home) Set(name, key string, value any) {
	h.t.Helper()
	edit := func(_ home.Confirmed, file *tomlfile.File) error { return file.Set(key, value) }
	_, err := h.EditPreset(audit.Intent{Action: "preset.edit", Preset: name}, edit)
	must(h.t, err)
}

// SlowSecret has SecretName come from a command. await returns once that runs, and finish lets it print the value.
func (h *Home) SlowSecret() (await, finish func()) {
	h.t.Helper()
	dir := filepath.Dir(h.Dir)
	_, err := h.RotateSecret(home.SecretChange{
		SecretID: secretID,
		Describe: func(info *keychain.Info) { info.Command = helperCommand(h.t, "secret", dir) },
	})
	must(h.t, err)
	hasStarted := func() bool { return exists(filepath.Join(dir, startedFile)) }
	await = func() { keychaintest.Eventually(h.t, "the secret's command", hasStarted) }
	finish = func() { must(h.t, os.WriteFile(filepath.Join(dir, finishFile), nil, 0o600)) }
	return await, finish
}

// AnswerAll has approval.command answer every question, with role "approve" or "deny".
func (h *Home) AnswerAll(role string) {
	h.t.Helper()
	_, err := h.SetConfig("approval.command", helperCommand(h.t, role, "-"))
	must(h.t, err)
}

// SpoilLog makes the log unwritable, as a full disk would.
func (h *Home) SpoilLog() {
	h.t.Helper()
	log := h.Path("audit.jsonl")
	must(h.t, errors.Join(h.Log.Close(), os.Rename(log, log+".aside"), os.Mkdir(log, 0o700)))
}

// Calls returns the log's rows that are for a tool, oldest first.
func (h *Home) Calls(tool string) []audit.Row {
	h.t.Helper()
	page, err := h.Log.Read(audit.Filter{})
	must(h.t, err)
	var rows []audit.Row
	for _, row := range page.Rows {
		if row.Action == tool {
			rows = append(rows, row)
		}
	}
	return rows
}

// NewBroker returns a broker on the home in dir, as another process would have. It shows nothing on the desktop.
func NewBroker(t testing.TB, dir string, kinds kind.Set) *broker.Broker {
	t.Helper()
	b := broker.New(open(t, dir, kinds), func(err error) { t.Log(err) })
	b.Desktop = nil
	t.Cleanup(b.Close)
	return b
}

// WithPreset adds a preset's name to a JSON object of arguments.
func WithPreset(t testing.TB, name, arguments string) string {
	t.Helper()
	var members map[string]any
	must(t, json.Unmarshal([]byte(arguments), &members))
	members["preset"] = name
	all, err := json.Marshal(members)
	must(t, err)
	return string(all)
}
