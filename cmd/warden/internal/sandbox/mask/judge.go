package mask

import (
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

// Judge returns a judge that masks what inner shows, and holds each change to a masked value. inner judges the rest,
// with the real values in place. If it is nil, the rest is harmless. The format follows from a file's name, as in Text.
func (m Masker) Judge(inner guard.Judge) guard.Judge { return judge{masker: m, inner: inner} }

type judge struct {
	masker Masker
	inner  guard.Judge
	// read, if it is set, is the format whatever the file's name.
	read format
}

// of returns the judge with all set that it needs for the file at path.
func (j judge) of(path string) judge {
	if j.read == nil {
		j.read = formatOf(path)
	}
	if j.inner == nil {
		j.inner = settings{read: j.read}
	}
	return j
}

func (j judge) Show(path string, host guard.Version) (guard.Version, error) {
	j = j.of(path)
	shown, err := j.inner.Show(path, host)
	if err != nil || !isPlain(shown) {
		return shown, err
	}
	result, err := j.masker.show(path, j.read, shown.Data)
	if err != nil {
		return guard.Version{}, err
	}
	shown.Data = result.Data
	return shown, nil
}

func (j judge) Divide(change guard.Change) (guard.Verdict, error) {
	j = j.of(change.Path)
	unmasked, err := j.inner.Show(change.Path, change.Base)
	if err != nil {
		return guard.Verdict{}, err
	}
	edit, err := j.unmask(unmasked, change.Shown, change.Edited)
	if err != nil {
		return guard.Verdict{}, err
	}
	shown := change.Shown
	change.Shown = unmasked
	change.Edited = edit.Whole
	verdict, err := j.inner.Divide(change)
	if err != nil {
		return guard.Verdict{}, err
	}
	if len(edit.Held) > 0 {
		verdict.Held = slices.Concat(edit.Held, verdict.Held)
		verdict.Harmless, err = j.harmlessPart(change, edit.Harmless)
		if err != nil {
			return guard.Verdict{}, err
		}
	}
	if !j.keepsMasked(change.Host, verdict.Harmless, shown) {
		verdict.Harmless = change.Host
		verdict.Held = append(verdict.Held, "changes how a masked value is read")
	}
	return verdict, nil
}

// harmlessPart returns what the host gets of an edit that leaves every masked value in place.
func (j judge) harmlessPart(change guard.Change, edited guard.Version) (guard.Version, error) {
	if sameContent(edited, change.Shown) {
		return change.Host, nil
	}
	change.Edited = edited
	verdict, err := j.inner.Divide(change)
	return verdict.Harmless, err
}

// unmask puts the real values into the command's edit. In Harmless each is where it was, and Whole is as the command
// meant it.
func (j judge) unmask(unmasked, shown, edited guard.Version) (guard.Verdict, error) {
	switch {
	case unmasked.IsLink() && !sameContent(unmasked, edited):
		// The link is all that makes its target a masked file.
		return hold(unmasked, edited, "removes the link"), nil
	case sameContent(unmasked, shown):
		return guard.Verdict{Harmless: edited, Whole: edited}, nil
	case !edited.Exists:
		return hold(unmasked, edited, "deletes the file and its masked values"), nil
	case edited.IsLink():
		return hold(unmasked, edited, "replaces the file and its masked values by a link"), nil
	}
	docs, err := j.read.documents(unmasked, shown, edited)
	if err != nil {
		return guard.Verdict{}, err
	}
	secrets, err := secretsBehind(docs[1].text, docs[0].text)
	if err != nil {
		return guard.Verdict{}, err
	}
	e := edit{judge: j, shown: docs[1], secrets: secrets}
	verdict := guard.Verdict{Harmless: edited, Whole: edited}
	verdict.Whole.Data, verdict.Held = e.whole(docs[2])
	harmless, ok := e.withSecretsKept(docs[2])
	verdict.Harmless.Data = harmless
	if !ok {
		verdict.Harmless = unmasked
	}
	return verdict, nil
}

// keepsMasked reports whether each secret of the host's that was not shown is still masked, under the same key, in the
// file that the host is to get. The text around a secret decides how it is read, and the command wrote that text.
func (j judge) keepsMasked(host, next, shown guard.Version) bool {
	if !isPlain(host) || sameContent(host, next) || sameContent(host, shown) {
		return true
	}
	before, err := j.masker.placedSecrets(j.read, host.Data)
	if err != nil {
		return false
	}
	after, _ := j.masker.placedSecrets(j.read, next.Data) // A file that cannot be read masks nothing.
	shownText := decode(shown.Data).text
	for masked := range before {
		if !after[masked] && !strings.Contains(shownText, masked.text) {
			return false
		}
	}
	return true
}

// placedSecrets returns the secrets of a file, each with its field's key.
func (m Masker) placedSecrets(read format, data []byte) (map[place]bool, error) {
	doc, err := read.document(data)
	if err != nil {
		return nil, err
	}
	secrets, err := m.secretsIn(doc)
	masked := map[place]bool{}
	for _, secret := range secrets {
		masked[place{key: doc.placeAt(secret.Start).key, text: secret.In(doc.text)}] = true
	}
	return masked, err
}
