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

// Say tells the person something that is not data. Each message takes one line of stderr.
func Say(messages ...string) {
	for _, message := range messages {
		fmt.Fprintln(os.Stderr, approval.Escape(message))
	}
}

// Warn reports an error. See Lend for when it waits.
func Warn(err error) {
	// The error can quote a file. Its later lines are marked, so that none can pass for a message of Warden's.
	text := strings.ReplaceAll(Lines(err.Error()), "\n", "\n  | ")
	if !holdBack(text) {
		printWarning(text)
	}
}

func printWarning(text string) {
	fmt.Fprintln(os.Stderr, "warden: "+text)
}

// Progress returns a function that draws a bar for a fraction that is done, and one that clears it. If stderr is not
// a terminal, draw is nil.
func Progress(label string) (draw func(done float64), erase func()) {
	const width = 30
	if !IsTerminal(os.Stderr) {
		return nil, func() {}
	}
	draw = func(done float64) {
		filled := int(done * width)
		bar := strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
		fmt.Fprintf(os.Stderr, "\r%s %s %3.0f%%", label, bar, 100*done)
	}
	erase = func() { fmt.Fprint(os.Stderr, "\r"+ansi.EraseLineRight) }
	return draw, erase
}

// Print writes text to stdout, escaped as by Lines.
func Print(text string) error {
	_, err := io.WriteString(os.Stdout, Lines(text))
	return err
}

// PrintJSON writes each value to stdout, on a line of its own.
func PrintJSON[T any](values ...T) error {
	out := bufio.NewWriter(os.Stdout)
	for _, value := range values {
		data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		writeJSONLine(out, data)
	}
	return out.Flush()
}

// writeJSONLine escapes the characters that JSON allows in a string, but that a terminal would obey or hide. The
// value stays the same. A failure to write is left for out's Flush to report.
func writeJSONLine(out *bufio.Writer, data []byte) {
	for _, r := range string(data) {
		if r < del || approval.Visible(r) { // The encoder has escaped the controls below del.
			_, _ = out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	_ = out.WriteByte('\n')
}
