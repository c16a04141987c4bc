package mask

import (
	"iter"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
	"github.com/warden/warden/cmd/warden/internal/dotenv"
)

// linesIn yields the lines of text that are not blank, without the spaces at their ends, and how far each is indented.
func linesIn(text string) iter.Seq2[span, int] {
	return func(yield func(span, int) bool) {
		for at := 0; at < len(text); {
			end := dotenv.LineEnd(text, at)
			line := trimmed(text, span{Start: at, End: end})
			if line.Start < line.End && !yield(line, line.Start-at) {
				return
			}
			at = end + 1
		}
	}
}

// readINI is the format of .npmrc: lines of name = value, under headings in brackets. It reads commented lines too.
func readINI(text string) ([]field, error) {
	var fields []field
	heading := ""
	for line := range linesIn(text) {
		if text[line.Start] == '[' {
			heading = subKey("", line.In(text))
			continue
		}
		key, _, ok := strings.Cut(line.In(text), "=")
		if !ok {
			continue
		}
		written := trimmed(text, span{Start: line.Start + len(key) + 1, End: line.End})
		// In //registry.example/:_authToken, the address says nothing of the value.
		name := strings.Trim(key[strings.LastIndex(key, ":")+1:], "#; \t")
		key = subKey(heading, strings.TrimSpace(key))
		fields = append(fields, field{key: key, name: name, written: written, value: unquoted(text, written)})
	}
	return fields, nil
}

// readYAML is the format of .yarnrc.yml: lines of name: value, nested by indentation. All else is free text.
func readYAML(text string) ([]field, error) {
	type level struct {
		indent    int
		key, name string
	}
	var fields []field
	open := []level{{indent: -1}}
	for line, indent := range linesIn(text) {
		if text[line.Start] == '#' {
			continue
		}
		for open[len(open)-1].indent >= indent {
			open = open[:len(open)-1]
		}
		parent := open[len(open)-1]
		key, _, ok := strings.Cut(line.In(text)+" ", ": ")
		if !ok {
			// The line is an item of its parent, or a part of its value.
			line.Start = line.End - len(strings.TrimPrefix(line.In(text), "- "))
			if credential.IsName(parent.name) {
				fields = append(fields, yamlField(text, parent.key, parent.name, line))
			}
			continue
		}
		own := level{indent: indent, key: subKey(parent.key, key), name: strings.Trim(key, `-"' `)}
		open = append(open, own)
		written := trimmed(text, span{Start: line.Start + len(key) + 1, End: line.End})
		fields = append(fields, yamlField(text, own.key, own.name, written))
	}
	return fields, nil
}

func yamlField(text, key, name string, written span) field {
	value := written.In(text)
	afterQuotes := 0
	if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
		afterQuotes = strings.LastIndex(value, value[:1])
	}
	if comment := strings.Index(value[afterQuotes:], " #"); comment >= 0 {
		written = trimmed(text, span{Start: written.Start, End: written.Start + afterQuotes + comment})
	}
	f := field{key: key, name: name, written: written, value: unquoted(text, written)}
	if strings.Trim(written.In(text), "|>+-") == "" {
		f.treatment = never // The value follows on the next lines.
	}
	return f
}
