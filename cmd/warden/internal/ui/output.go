// Package ui is how commands talk to a person. Data goes to stdout and all
// else to stderr, and no text reaches either with a terminal's controls in it.
package ui

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/approval"
)

// Lines escapes text, but keeps its line breaks and tabs.
func Lines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = approval.Escape(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

// Say tells the person something that is not data, a line for each message.
func Say(messages ...string) {
	for _, message := range messages {
		fmt.Fprintln(os.Stderr, approval.Escape(message))
	}
}

// Warn reports an error.
func Warn(err error) {
	// A file's text can be part of it, and must not pass for a message of its own.
	fmt.Fprintln(os.Stderr, "warden: "+strings.ReplaceAll(Lines(err.Error()), "\n", "\n  | "))
}

// Progress returns a function that draws a bar on a terminal, and one that clears it.
func Progress(label string) (draw func(done float64), erase func()) {
	const width = 30
	if !IsTerminal(os.Stderr) {
		return nil, func() {}
	}
	erase = func() { fmt.Fprint(os.Stderr, "\r\x1b[K") }
	return func(done float64) {
		filled := int(done * width)
		fmt.Fprintf(os.Stderr, "\r%s %s%s %3.0f%%", label, strings.Repeat("█", filled), strings.Repeat("░", width-filled), 100*done)
	}, erase
}

// Print writes text as data.
func Print(text string) error {
	_, err := io.WriteString(os.Stdout, Lines(text))
	return err
}

// PrintJSON writes one object a line.
func PrintJSON[T any](values ...T) error {
	out := bufio.NewWriter(os.Stdout)
	for _, value := range values {
		data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		for _, r := range string(data) {
			if r < utf8.RuneSelf && r != 0x7f || approval.Visible(r) {
				_, _ = out.WriteRune(r) // Flush reports it
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(out, `\u%04x`, unit)
			}
		}
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// Table aligns rows under a heading. Rows can go on being added after a Flush.
type Table struct {
	rows   [][]string
	widths []int
}

// maxColumn keeps one long cell from pushing every other row's text off the screen.
const maxColumn = 60

// NewTable starts a table.
func NewTable(headings ...string) *Table {
	t := &Table{widths: make([]int, len(headings))}
	t.Add(headings...)
	return t
}

// Add appends a row.
func (t *Table) Add(cells ...string) {
	for i, cell := range cells {
		if cells[i] = approval.Escape(cell); cell == "" {
			cells[i] = "-"
		}
		if width := ansi.StringWidth(cells[i]); width <= maxColumn {
			t.widths[i] = max(t.widths[i], width)
		}
	}
	t.rows = append(t.rows, cells)
}

// Flush prints the rows that were added since the last Flush.
func (t *Table) Flush() error {
	out := bufio.NewWriter(os.Stdout)
	for _, row := range t.rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprint(out, cell, strings.Repeat(" ", max(t.widths[i]-ansi.StringWidth(cell), 0)+2))
		}
		fmt.Fprintln(out, row[last])
	}
	t.rows = nil
	return out.Flush()
}
