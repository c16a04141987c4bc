// Package listing words the log, presets and changes for a person, alike on the terminal and the page.
package listing

import (
	"cmp"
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

// leadingDays matches a length of time that starts with days, which time.ParseDuration does not know.
var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// ParseDuration is time.ParseDuration, with days, for lengths above zero. Its error says what to type.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1]) // The pattern admits only digits.
		text = strconv.Itoa(24*days) + "h" + match[2]
	}
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		return 0, errors.New("give a length of time such as 90s, 15m, 1h or 7d")
	}
	return length, nil
}

// ParseTime reads a length of time ago, or a date, which is local unless it has an offset. Its error says what to type.
func ParseTime(text string) (time.Time, error) {
	if ago, err := ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	text = strings.ToUpper(strings.TrimSpace(text))
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	const advice = "give a length of time such as 2h or 7d, or a date such as 2027-01-31 or 2027-01-31 09:00"
	return time.Time{}, errors.New(advice)
}

// ParseFilter reads the log's filters, whose texts get returns by name: preset, decision, last and since.
// An error starts with the name, so that the caller can present it as a flag or as a parameter.
func ParseFilter(get func(name string) string) (audit.Filter, error) {
	filter := audit.Filter{
		Preset:   strings.TrimSpace(get("preset")),
		Decision: audit.Decision(strings.ToLower(strings.TrimSpace(get("decision")))),
	}
	if filter.Decision != "" && !slices.Contains(audit.Decisions, filter.Decision) {
		return audit.Filter{}, fmt.Errorf("decision is one of %v", audit.Decisions)
	}
	if text := strings.TrimSpace(get("last")); text != "" {
		last, err := strconv.Atoi(text)
		if err != nil || last < 1 {
			return audit.Filter{}, errors.New("last must be a number, 1 or more")
		}
		filter.Last = last
	}
	if text := get("since"); text != "" {
		since, err := ParseTime(text)
		if err != nil {
			return audit.Filter{}, fmt.Errorf("since: %w", err)
		}
		filter.Since = since
	}
	return filter, nil
}

// Row is a row of the log. It repeats some of audit.Row's fields, so that their keys are in its JSON even when they
// are empty, and a script need not test for them.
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
	wrapped := make([]Row, len(rows))
	for i, row := range rows {
		wrapped[i] = Row{
			Time:     row.Time,
			Action:   row.Action,
			Client:   row.Client,
			Preset:   row.Preset,
			Verb:     row.Verb,
			Object:   row.Object,
			Decision: row.Decision,
			Status:   row.Status,
			Row:      row,
		}
	}
	return wrapped
}

// Where returns the environment and the preset.
func (r Row) Where() string { return approval.InEnv(r.Preset, r.Env) }

// Failed reports whether the call was refused, or went wrong.
func (r Row) Failed() bool { return r.Code != "" || r.Status >= 400 }

// Result returns how the call ended, in a word.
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

// What returns what was asked for and, if it was refused or failed, why. The caller must escape it for its medium.
func (r Row) What() string {
	parts := []string{r.Secret, r.Verb, r.Object, r.Detail}
	if why := cmp.Or(r.Reason, r.Error); why != "" {
		parts = append(parts, "("+why+")")
	}
	if r.RowsChanged != nil {
		parts = append(parts, fmt.Sprintf("(rows changed: %d)", *r.RowsChanged))
	}
	if r.Rows != nil {
		parts = append(parts, fmt.Sprintf("(rows: %d)", *r.Rows))
	}
	if r.Redactions > 0 {
		parts = append(parts, fmt.Sprintf("(%d redacted)", r.Redactions))
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return strings.Join(parts, " ")
}
