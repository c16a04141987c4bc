// Package mask shows a file that mixes settings with secrets, with placeholders for the secrets and all other bytes as
// they are. It puts the secrets back into what a command makes of that file.
//
// A secret goes back only into the place that it came from: the same name, with the same text around it.
package mask

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

// minRepeated is the length from which a secret is also masked wherever else it stands in its file. A shorter one may
// be a word such as "postgres", and masking that everywhere would give it away.
const minRepeated = 12

type span = credential.Span

// A Masker decides what is masked. The zero value masks all that looks like a credential.
type Masker struct {
	// Pass are the names whose values are shown as they are.
	Pass []string
	// Served are the names whose values are masked whatever they look like, since the proxy supplies them.
	Served []string
	// Stored, if it is set, finds the stored secrets in a text.
	Stored func(text string) []credential.Span
	// Committed, if it is set, reports whether a commit has a secret of the file at path. It is then not masked.
	Committed func(path, secret string) bool

	// isCommitted, if it is set, reports whether a commit has just this content for the file at path.
	isCommitted func(path string, data []byte) bool
}

// A Result is a file as it is shown.
type Result struct {
	Data []byte
	// Masked names the values that were replaced, and Committed those that were left since a commit has them.
	Masked, Committed []string
	// exposed are the values that Committed names, as they are written.
	exposed []string
}

// Text returns what is shown of a file, whose format follows from its name: .env, JSON with comments, TOML, YAML, or
// else lines of name = value as in .npmrc. After an error, which quotes nothing of the file, none of it may be shown.
func (m Masker) Text(path string, data []byte) ([]byte, error) {
	result, err := m.File(path, data)
	return result.Data, err
}

// File is Text, and also says what was masked.
func (m Masker) File(path string, data []byte) (Result, error) {
	return m.show(path, formatOf(path), data)
}

// show leaves a file that cannot be read as it is if a commit has it, as one has an encrypted .env.gpg. Were it shown
// empty, the command would commit that. The same goes for broken JSON with no sign of a secret.
func (m Masker) show(path string, read format, data []byte) (Result, error) {
	result, err := m.mask(path, read, data)
	if err != nil && m.isCommitted != nil && m.isCommitted(path, data) {
		return Result{Data: data}, nil
	}
	if errors.Is(err, errNotJSON) && !m.mayHoldSecret(decode(data).text) {
		return Result{Data: data}, nil
	}
	return result, err
}

func (m Masker) mask(path string, read format, data []byte) (Result, error) {
	doc, err := read.document(data)
	if err != nil {
		return Result{}, err
	}
	secrets, err := m.secretsIn(doc)
	if err != nil {
		return Result{}, err
	}
	var result Result
	var masked []span
	for _, secret := range secrets {
		name := doc.labelAt(secret.Start)
		if m.Committed != nil && m.Committed(path, secret.In(doc.text)) {
			result.Committed = append(result.Committed, name)
			result.exposed = append(result.exposed, secret.In(doc.text))
			continue
		}
		result.Masked = append(result.Masked, name)
		masked = append(masked, secret)
	}
	shown := doc.withPlaceholders(masked)
	if len(masked) > 0 {
		if _, err := read(shown); err != nil {
			return Result{}, errors.New("it would not be valid with placeholders for its secrets")
		}
	}
	result.Data = doc.encode(shown)
	return result, nil
}

// secretsIn returns the secrets in a document, in order and apart from each other.
func (m Masker) secretsIn(doc document) ([]span, error) {
	var found, passed []span
	at := 0
	for _, f := range doc.fields {
		// Comments and names lie between the values, and may hold a secret too.
		found = append(found, credential.Shift(m.find("", doc.text[at:f.written.Start]), at)...)
		at = f.written.End
		if f.treatment == never || slices.Contains(m.Pass, f.name) {
			passed = append(passed, f.written)
			continue
		}
		found = append(found, credential.Shift(m.inField(f, f.value.In(doc.text)), f.value.Start)...)
	}
	found = append(found, credential.Shift(m.find("", doc.text[at:]), at)...)
	if len(found) > maxPlaceholders {
		return nil, errTooMany
	}
	found = credential.Join(append(found, repeats(doc.text, found, passed)...))
	if len(found) > maxPlaceholders {
		return nil, errTooMany
	}
	return found, nil
}

// inField returns the secrets in a field's value, as that is written between its quotes.
func (m Masker) inField(f field, value string) []span {
	if value == "" {
		return nil
	}
	whole := []span{{End: len(value)}}
	isServed := slices.Contains(m.Served, f.name) && !strings.HasPrefix(value, credential.Placeholder)
	if f.treatment == always || isServed {
		return whole
	}
	found := m.find(f.name, value)
	if f.treatment == asOne && (len(found) > 0 || len(m.find(f.name, f.decoded)) > 0) {
		return whole
	}
	return found
}

func (m Masker) find(name, text string) []span {
	found := credential.Find(name, text)
	if m.Stored != nil {
		found = append(found, m.Stored(text)...)
	}
	return found
}

// repeats returns the places of the long ones among secrets, but for those within passed.
func repeats(text string, secrets, passed []span) []span {
	var found []span
	seen := map[string]bool{}
	for _, secret := range secrets {
		value := secret.In(text)
		if len(value) < minRepeated || seen[value] {
			continue
		}
		seen[value] = true
		for at := 0; ; {
			offset := strings.Index(text[at:], value)
			if offset < 0 {
				break
			}
			repeat := span{Start: at + offset, End: at + offset + len(value)}
			at = repeat.End
			if _, isPassed := slices.BinarySearchFunc(passed, repeat.Start, compareToOffset); !isPassed {
				found = append(found, repeat)
			}
		}
	}
	return found
}

// compareToOffset lets a binary search find the span that an offset lies in.
func compareToOffset(s span, offset int) int {
	switch {
	case s.End <= offset:
		return -1
	case s.Start > offset:
		return 1
	default:
		return 0
	}
}

// labelAt names what stands at an offset, for the user.
func (d document) labelAt(offset int) string {
	if f, ok := d.fieldAt(offset); ok && f.name != "" {
		return f.name
	}
	return fmt.Sprintf("line %d", strings.Count(d.text[:offset], "\n")+1)
}
