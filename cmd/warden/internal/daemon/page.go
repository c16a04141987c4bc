package daemon

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/cmd/warden/internal/listing"
)

//go:embed page
var files embed.FS

// views are parsed at first use, so that other commands do not pay for it.
var views = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{
		// html/template keeps text from being markup. This keeps it from hiding or reversing a line.
		"text":     approval.Escape,
		"shownKiB": func() int { return approval.MaxShownBody >> 10 },
		"join":     func(items []string) string { return approval.Escape(strings.Join(items, ", ")) },
		"stamp":    func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"clock":    minutesAndSeconds,
		"lines":    escapeLines,
		"json":     jsonLines,
	}
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "page/*.html"))
})

// minutesAndSeconds rounds up, so that a countdown shows 0:00 only when it is over.
func minutesAndSeconds(seconds float64) string {
	whole := int(math.Ceil(seconds))
	return fmt.Sprintf("%d:%02d", whole/60, whole%60)
}

// escapeLines escapes each of lines, and ends it.
func escapeLines(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(approval.Escape(line))
		text.WriteString("\n")
	}
	return text.String()
}

// jsonLines returns the lines of value as indented JSON.
func jsonLines(value any) ([]string, error) {
	text, err := json.Marshal(value,
		json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return strings.Split(string(text), "\n"), err
}

// render answers with a whole view, or else with an error.
func (d *Daemon) render(w http.ResponseWriter, view string, data any) {
	var page bytes.Buffer
	if err := views().ExecuteTemplate(&page, view, data); err != nil {
		d.Warn(err)
		fail(w, http.StatusInternalServerError, "the page cannot be drawn")
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = page.WriteTo(w) // This fails only if the browser has gone.
}

// publicFiles are what the login needs. The templates beside them are not served.
var publicFiles = []string{"page.css", "page.js", "guard.js", "icon.svg"}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	if !slices.Contains(publicFiles, name) {
		unauthorized(w, r)
		return
	}
	http.ServeFileFS(w, r, files, "page/"+name)
}

func (d *Daemon) loginView(w http.ResponseWriter, _ *http.Request) { d.render(w, "login", nil) }

// shell serves the frame of the page. It holds no data, since the cookie alone fetches it.
func (d *Daemon) shell(w http.ResponseWriter, r *http.Request) {
	shown := d.currentLogin(r)
	if shown == nil {
		unauthorized(w, r)
		return
	}
	if _, ok := d.identifyAdmin(w, r, shown.Key); ok {
		d.render(w, "shell", audit.Decisions)
	}
}

// readLog returns the rows that r asks for, or else answers r.
func (d *Daemon) readLog(w http.ResponseWriter, r *http.Request) ([]listing.Row, bool) {
	const (
		defaultRows = 100
		maxRows     = 10_000
	)
	filter, err := listing.ParseFilter(r.URL.Query().Get)
	if err != nil {
		fail(w, http.StatusBadRequest, err.Error())
		return nil, false
	}
	filter.Last = cmp.Or(filter.Last, defaultRows)
	if filter.Last > maxRows {
		fail(w, http.StatusBadRequest, fmt.Sprintf("last is at most %d; `warden audit --json` has no limit", maxRows))
		return nil, false
	}
	page, err := d.Home.Log.Read(filter)
	if err != nil {
		fail(w, http.StatusInternalServerError, err.Error())
		return nil, false
	}
	return listing.Rows(page.Rows...), true
}

func (d *Daemon) auditAPI(w http.ResponseWriter, r *http.Request, _ admin) {
	if rows, ok := d.readLog(w, r); ok {
		reply(w, rows)
	}
}

func (d *Daemon) auditView(w http.ResponseWriter, r *http.Request, _ admin) {
	rows, ok := d.readLog(w, r)
	if !ok {
		return
	}
	slices.Reverse(rows) // The page shows the newest first.
	view := struct {
		Rows  []listing.Row
		Chart *chart
	}{
		Rows:  rows,
		Chart: newChart(rows),
	}
	d.render(w, "audit", view)
}

func (d *Daemon) presetsView(w http.ResponseWriter, _ *http.Request, who admin) {
	names, err := d.Home.PresetNames()
	if err != nil {
		done(w, err)
		return
	}
	d.render(w, "presets", listing.Presets(who.policy, names...))
}

func (d *Daemon) secretsView(w http.ResponseWriter, r *http.Request, who admin) {
	d.render(w, "secrets", who.policy.Secrets(r.URL.Query().Get("q")))
}
