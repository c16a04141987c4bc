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

// Parsed at first use, so that other commands do not pay for it.
var views = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		// html/template keeps text from being markup; this keeps it from hiding or turning a line.
		"text":     approval.Escape,
		"shownKiB": func() int { return approval.MaxShownBody >> 10 },
		"join":     func(items []string) string { return approval.Escape(strings.Join(items, ", ")) },
		"stamp":    func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"clock": func(seconds float64) string {
			return fmt.Sprintf("%d:%02d", int(math.Ceil(seconds))/60, int(math.Ceil(seconds))%60)
		},
		"lines": func(value any) []string {
			text, _ := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
			return strings.Split(string(text), "\n")
		},
	}).ParseFS(files, "page/*.html"))
})

func (d *Daemon) render(w http.ResponseWriter, view string, data any) {
	var page bytes.Buffer
	if err := views().ExecuteTemplate(&page, view, data); err != nil {
		d.Warn(err)
		fail(w, http.StatusInternalServerError, "the page cannot be drawn")
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = page.WriteTo(w) // the browser has gone
}

func staticFiles() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("file")
		if slices.Contains([]string{"page.css", "page.js", "guard.js", "icon.svg"}, name) {
			http.ServeFileFS(w, r, files, "page/"+name)
		} else {
			unauthorized(w, r)
		}
	}
}

// shell holds no data, since the cookie alone fetches it.
func (d *Daemon) shell(w http.ResponseWriter, r *http.Request) {
	if session := d.session(r); session == nil {
		unauthorized(w, r)
	} else if _, ok := d.identifyAdmin(w, r, session.Key); ok {
		d.render(w, "shell", audit.Decisions)
	}
}

func (d *Daemon) readLog(w http.ResponseWriter, r *http.Request) ([]listing.Row, bool) {
	const usual, most = 100, 10_000
	filter, err := listing.ParseFilter(r.URL.Query().Get)
	if filter.Last = cmp.Or(filter.Last, usual); err == nil && filter.Last > most {
		err = fmt.Errorf("last is at most %d; `warden audit --json` has no limit", most)
	}
	if err != nil {
		fail(w, http.StatusBadRequest, err.Error())
		return nil, false
	}
	page, err := d.Home.Log.Read(filter)
	if err != nil {
		fail(w, http.StatusInternalServerError, err.Error())
	}
	return listing.Rows(page.Rows...), err == nil
}

func (d *Daemon) auditAPI(w http.ResponseWriter, r *http.Request, _ admin) {
	if rows, ok := d.readLog(w, r); ok {
		reply(w, rows)
	}
}

func (d *Daemon) auditView(w http.ResponseWriter, r *http.Request, _ admin) {
	if rows, ok := d.readLog(w, r); ok {
		drawn := newChart(rows)
		slices.Reverse(rows)
		d.render(w, "audit", struct {
			Rows  []listing.Row
			Chart *chart
		}{rows, drawn})
	}
}

func (d *Daemon) presetsView(w http.ResponseWriter, _ *http.Request, who admin) {
	if names, err := d.Home.PresetNames(); err != nil {
		done(w, err)
	} else {
		d.render(w, "presets", listing.Presets(who.policy, names...))
	}
}

func (d *Daemon) secretsView(w http.ResponseWriter, r *http.Request, who admin) {
	d.render(w, "secrets", who.policy.Secrets(r.URL.Query().Get("q")))
}
