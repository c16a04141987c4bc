// Package listing words the log and the presets for a person, alike on the terminal and the page.
package listing

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
)

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// ParseDuration is time.ParseDuration, with days, for lengths above zero.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		text = strconv.Itoa(24*days) + "h" + match[2]
	}
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		return 0, errors.New("give a length of time such as 90s, 15m, 1h or 7d")
	}
	return length, nil
}

// ParseTime reads a date, or a length of time ago.
func ParseTime(text string) (time.Time, error) {
	if ago, err := ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("give a length of time such as 2h or 7d, or a date such as 2027-01-31 or 2027-01-31 09:00")
}

// ParseFilter reads the log's filters by name. An error starts with the name.
func ParseFilter(get func(name string) string) (f audit.Filter, err error) {
	f.Preset, f.Decision = strings.TrimSpace(get("preset")), audit.Decision(strings.ToLower(strings.TrimSpace(get("decision"))))
	if f.Decision != "" && !slices.Contains(audit.Decisions, f.Decision) {
		return f, fmt.Errorf("decision is one of %v", audit.Decisions)
	}
	if last := strings.TrimSpace(get("last")); last != "" {
		if f.Last, err = strconv.Atoi(last); err != nil || f.Last < 1 {
			return f, errors.New("last must be a number, 1 or more")
		}
	}
	if since := get("since"); since != "" {
		if f.Since, err = ParseTime(since); err != nil {
			return f, fmt.Errorf("since: %w", err)
		}
	}
	return f, nil
}

// Row is a row of the log. In JSON its first keys are always there, so a script need not test for them.
type Row struct {
	Time     time.Time      `json:"time"`
	Action   string         `json:"action"`
	Client   string         `json:"client"`
	Preset   string         `json:"preset"`
	Verb     string         `json:"method"`
	Object   string         `json:"path"`
	Decision audit.Decision `json:"decision"`
	Status   int            `json:"status"`
	audit.Row
}

// Rows wraps the log's rows.
func Rows(rows ...audit.Row) []Row {
	all := make([]Row, len(rows))
	for i, r := range rows {
		all[i] = Row{r.Time, r.Action, r.Client, r.Preset, r.Verb, r.Object, r.Decision, r.Status, r}
	}
	return all
}

// Where returns the environment and the preset.
func (r Row) Where() string { return approval.InEnv(r.Preset, r.Env) }

// Failed reports whether the call was refused, or went wrong.
func (r Row) Failed() bool { return r.Code != "" || r.Status >= 400 }

// Result returns how it ended, in a word.
func (r Row) Result() string {
	switch {
	case r.Unfinished:
		return "unfinished"
	case r.Code != "":
		return r.Code
	case r.Status != 0:
		return strconv.Itoa(r.Status)
	default:
		return "ok"
	}
}

// What returns what was asked for and, for a refusal, the reason. The caller must escape it for its medium.
func (r Row) What() string {
	parts := []string{r.Secret, r.Verb, r.Object, r.Detail}
	if r.Reason != "" {
		parts = append(parts, "("+r.Reason+")")
	}
	if r.Redactions > 0 {
		parts = append(parts, fmt.Sprintf("(%d redacted)", r.Redactions))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
