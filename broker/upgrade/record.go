package upgrade

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// The keys of a preset's file that hold its record.
const (
	templateKey = "template"
	stateKey    = "template_state"
)

// Detached is the template of a preset that is to follow none.
const Detached = "none"

// A state tells what a template's parts were when a copy was made. It maps the id of a part's name to its mark.
//
// Users' files hold states, so neither their text nor the way in which parts are named and digested may change.
type state map[string]mark

type mark struct {
	// digest is that of the template's value, or empty if the template had no such part.
	digest string
	// chosen is set if the user gave a value of their own.
	chosen bool
}

// shortHash tells honest texts apart. It need not resist forgery, since an upgrade is shown whole before it is made.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}

func (s state) of(name string) mark { return s[shortHash(name)] }

// isOf reports whether s was taken from a template with exactly these parts.
func (s state) isOf(template parts) bool {
	marked := 0
	for _, m := range s {
		if m.digest != "" {
			marked++
		}
	}
	for name, p := range template {
		if s.of(name).digest != p.digest {
			return false
		}
	}
	return marked == len(template)
}

// newState marks the parts of a template, and the names that the user has chosen values for.
func newState(template parts, chosen []string) state {
	s := state{}
	for name, p := range template {
		s[shortHash(name)] = mark{digest: p.digest}
	}
	for _, name := range chosen {
		s[shortHash(name)] = mark{digest: template[name].digest, chosen: true}
	}
	return s
}

// String has a word for each part: its id, "=" or for a chosen part "*", and its digest.
func (s state) String() string {
	var words []string
	for _, id := range slices.Sorted(maps.Keys(s)) {
		separator := "="
		if s[id].chosen {
			separator = "*"
		}
		words = append(words, id+separator+s[id].digest)
	}
	return strings.Join(words, " ")
}

// parseState takes a damaged word for no part. The copy's part then counts as the user's own, and so is never lost.
func parseState(text string) state {
	s := state{}
	for word := range strings.FieldsSeq(text) {
		id, digest, _ := strings.Cut(strings.Replace(word, "*", "=", 1), "=")
		s[id] = mark{digest: digest, chosen: strings.Contains(word, "*")}
	}
	return s
}

// Compose returns the file of a new preset: a template with the user's settings, and the record that an upgrade needs.
func Compose(kinds kind.Set, template preset.Template, given []preset.Setting) ([]byte, error) {
	data, err := kinds.Compose(template, given)
	if err != nil || template.Name == "" {
		return data, err
	}
	original, err := readParts(kinds.Keys(), template.Name, template.Data)
	if err != nil {
		return nil, err
	}
	var chosen []string
	for _, setting := range given {
		chosen = append(chosen, strings.ToLower(setting.Key))
	}
	file, err := tomlfile.Open(template.Name, data)
	if err != nil {
		return nil, err
	}
	err = writeRecord(file, template.Name, newState(original, chosen))
	return file.Bytes(), err
}

func writeRecord(file *tomlfile.File, template string, s state) error {
	if err := file.Set(templateKey, template); err != nil {
		return err
	}
	return file.Set(stateKey, s.String())
}

// releasedText has a line for each template of the first release, whose copies have no record: its name, the digest of
// its first line, and its state. Every later copy has a record, so this never grows.
//
//go:embed released.txt
var releasedText string

type releasedTemplate struct {
	name, title string
	state       state
}

var released = sync.OnceValue(func() []releasedTemplate {
	var all []releasedTemplate
	for line := range strings.Lines(releasedText) {
		name, rest, _ := strings.Cut(line, " ")
		title, stateText, _ := strings.Cut(rest, " ")
		all = append(all, releasedTemplate{name: name, title: title, state: parseState(stateText)})
	}
	return all
})

func titleDigest(data []byte) string {
	title, _, _ := strings.Cut(strings.TrimPrefix(string(data), "\ufeff"), "\n")
	return shortHash(strings.TrimSpace(title))
}

// recognise finds the released template that a file with no record was copied from. No flag changed a copy's first
// line. If an editor did, the description may still tell.
func recognise(data []byte, description string) (releasedTemplate, bool) {
	all := released()
	title := titleDigest(data)
	at := slices.IndexFunc(all, func(t releasedTemplate) bool { return t.title == title })
	if at < 0 {
		digest := digestOf(description)
		at = slices.IndexFunc(all, func(t releasedTemplate) bool { return t.state.of("description").digest == digest })
	}
	if at < 0 {
		return releasedTemplate{}, false
	}
	return all[at], true
}
