package mask

import (
	"errors"
	"strings"
	"unicode"

	"github.com/warden/warden/cmd/warden/internal/credential"
	"github.com/warden/warden/cmd/warden/internal/dotenv"
)

// readEnv is the format of .env files. It takes those of direnv too, whose other lines are searched as free text.
func readEnv(text string) ([]field, error) {
	entries, err := entriesIn(text)
	if err != nil {
		return nil, err
	}
	var fields []field
	at := 0
	for i := 0; i < len(entries); i++ {
		entry := entries[i]
		fields = append(fields, commentedFields(text, span{Start: at, End: entry.Span.Start})...)
		if isOpenSecret(text, entry) {
			for i+1 < len(entries) && entries[i+1].Name == "" {
				i++
				entry.ValueSpan.End = entries[i].Span.End
			}
		}
		if f, ok := envField(text, entry); ok {
			fields = append(fields, f)
		}
		at = entry.ValueSpan.End
	}
	return append(fields, commentedFields(text, span{Start: at, End: len(text)})...), nil
}

// entriesIn reads a text without moving any of its bytes.
func entriesIn(text string) ([]dotenv.Entry, error) {
	spaced := strings.ReplaceAll(text, byteOrderMark, strings.Repeat(" ", len(byteOrderMark)))
	file, err := dotenv.Read(strings.NewReader(spaced))
	if err == nil && file.Text != spaced {
		return nil, errors.New("it mixes encodings")
	}
	return file.Entries, err
}

// isOpenSecret reports whether an entry is a secret that may go on over the following lines that are no entries.
func isOpenSecret(text string, entry dotenv.Entry) bool {
	written := span(entry.ValueSpan).In(text)
	return entry.Name != "" && entry.Skipped != nil && isOpen(written) && credential.Holds(entry.Name, written)
}

// isOpen reports whether a value seems to go on in the next line.
func isOpen(written string) bool {
	if written == "" {
		return false
	}
	first := written[:1]
	isOpenQuote := strings.ContainsAny(first, "\"'`") && strings.Count(written, first)%2 == 1
	return isOpenQuote || strings.ContainsAny(first, "{[") || strings.HasSuffix(written, `\`)
}

func envField(text string, entry dotenv.Entry) (field, bool) {
	f := field{key: entry.Name, name: entry.Name, written: span(entry.ValueSpan)}
	f.value = unquoted(text, f.written)
	written := f.written.In(text)
	switch {
	case entry.Name == "":
		f.treatment = always
		return f, isStrayWord(written)
	case strings.HasPrefix(written, "'$") && credential.IsName(f.name):
		f.treatment = always // In single quotes it is no reference.
	case strings.Contains(written, `\`), isOpen(written) && entry.Skipped != nil, strings.ContainsAny(written, "\r\n"):
		// The lines that a stray quote took in may be entries of their own.
		f.treatment = asOne
		f.decoded = entry.Value
	}
	return f, true
}

// isStrayWord reports whether a line is one word with letters and digits, such as a pasted password. The lone words
// of a shell, and the names that Docker passes on, have no digit or no small letter.
func isStrayWord(line string) bool {
	line = strings.TrimSpace(line)
	return !strings.ContainsFunc(line, unicode.IsSpace) && !strings.Contains(line, "://") &&
		strings.ContainsFunc(line, unicode.IsDigit) && strings.ContainsFunc(line, unicode.IsLower) &&
		!strings.HasPrefix(line, credential.Placeholder)
}

// commentedFields returns the entries that are commented out in a part of text that holds only comments and spaces.
func commentedFields(text string, comments span) []field {
	var fields []field
	for at := comments.Start; at < comments.End; {
		end := min(dotenv.LineEnd(text, at), comments.End)
		start := end - len(strings.TrimLeft(text[at:end], "# \t"))
		at = end + 1
		line := text[start:end]
		// A private key goes on over further lines, and is found in the comment as a whole.
		opensKey := strings.Contains(line, "-----BEGIN ") && !strings.Contains(line, "-----END ")
		if opensKey || !strings.Contains(line, "=") {
			continue
		}
		entries, err := entriesIn(line)
		if err != nil || len(entries) != 1 || entries[0].Name == "" {
			continue
		}
		entry := entries[0]
		if entry.ValueSpan.Start == entry.ValueSpan.End || !strings.Contains(line[:entry.ValueSpan.Start], "=") {
			continue
		}
		entry.ValueSpan = dotenv.Span{Start: start + entry.ValueSpan.Start, End: start + entry.ValueSpan.End}
		f, _ := envField(text, entry)
		f.key = "#" + f.key
		fields = append(fields, f)
	}
	return fields
}
