package mask

import (
	"maps"
	"slices"
	"strings"
)

// maxCopies bounds how many places are looked at for one placeholder.
const maxCopies = 16

// An edit finds what became of the placeholders that a command was shown.
type edit struct {
	judge
	shown   document
	secrets []secret
}

// locate returns, by their offset in doc, the secrets whose placeholder is still in its place, and the first copy of
// each other one. lost are all that are not in their place.
func (e edit) locate(doc document) (kept, moved map[int]secret, lost []secret) {
	copies := map[string][]int{}
	for _, found := range placeholdersIn(doc.text) {
		if placeholder := found.In(doc.text); len(copies[placeholder]) < maxCopies {
			copies[placeholder] = append(copies[placeholder], found.Start)
		}
	}
	kept = map[int]secret{}
	moved = map[int]secret{}
	for _, s := range e.secrets {
		offsets := copies[s.placeholder]
		own := e.shown.placeAt(s.offset)
		if i := slices.IndexFunc(offsets, func(offset int) bool { return doc.placeAt(offset) == own }); i >= 0 {
			kept[offsets[i]] = s
			continue
		}
		lost = append(lost, s)
		if len(offsets) > 0 {
			moved[offsets[0]] = s
		}
	}
	return kept, moved, lost
}

// restore puts values in place of the placeholders at these offsets, and returns where they now are.
func restore(text string, secrets map[int]secret) (string, []span) {
	var restored strings.Builder
	var places []span
	at := 0
	for _, offset := range slices.Sorted(maps.Keys(secrets)) {
		restored.WriteString(text[at:offset])
		start := restored.Len()
		restored.WriteString(secrets[offset].value)
		places = append(places, span{Start: start, End: restored.Len()})
		at = offset + placeholderLength
	}
	restored.WriteString(text[at:])
	return restored.String(), places
}

// withSecretsKept returns the edit with the real values, and with the rows that lost a secret as they were before. It
// fails if the rest of the edit leaves no place for those rows.
func (e edit) withSecretsKept(edited document) ([]byte, bool) {
	kept, _, lost := e.locate(edited)
	if len(lost) > 0 {
		var err error
		edited, err = e.read.withText(edited, e.withRowsOf(lost, edited))
		if err != nil {
			return nil, false
		}
		kept, _, lost = e.locate(edited)
	}
	text, _ := restore(edited.text, kept)
	return edited.encode(text), len(lost) == 0
}

// withRowsOf returns the edited text with the rows that these secrets were shown in, in place of what replaced them.
func (e edit) withRowsOf(lost []secret, edited document) string {
	shownRows := e.shown.rows()
	add := make([]bool, len(shownRows))
	for i, r := range shownRows {
		add[i] = slices.ContainsFunc(lost, func(s secret) bool { return strings.Contains(r.text, s.placeholder) })
	}
	lostKeys := keysOf(picked(shownRows, add))
	editedRows := edited.rows()
	drop := newIn(editedRows, shownRows)
	for i, r := range editedRows {
		drop[i] = drop[i] && lostKeys[r.key]
	}
	return weave(editedRows, drop, shownRows, add)
}

// whole returns the edit as the command meant it, and says what it does to masked values. A value follows its
// placeholder only to where it stays masked, so not even an edit that the user accepts reveals one.
func (e edit) whole(edited document) (data []byte, held []string) {
	kept, moved, lost := e.locate(edited)
	all := maps.Clone(kept)
	maps.Copy(all, moved)
	text, places := restore(edited.text, all)
	if len(moved) > 0 && !e.masksAll(edited, text, places) {
		text, _ = restore(edited.text, kept)
		moved = nil
	}
	destinations := map[string]int{}
	for offset, s := range moved {
		destinations[s.placeholder] = offset
	}
	for _, s := range lost {
		if e.isWrittenOut(s, edited) {
			continue
		}
		offset, isMoved := destinations[s.placeholder]
		held = append(held, e.describe(s, edited, offset, isMoved))
	}
	return edited.encode(text), slices.Compact(held)
}

// isWrittenOut reports whether the edit has a secret's value in its place. The command then wrote it there earlier.
func (e edit) isWrittenOut(s secret, edited document) bool {
	own, isField := e.shown.fieldAt(s.offset)
	i := slices.IndexFunc(edited.fields, func(f field) bool { return f.key == own.key })
	unmasked := strings.Replace(own.written.In(e.shown.text), s.placeholder, s.value, 1)
	return isField && i >= 0 && edited.fields[i].written.In(edited.text) == unmasked
}

func (e edit) masksAll(edited document, text string, places []span) bool {
	doc, err := e.read.withText(edited, text)
	if err != nil {
		return false
	}
	masked, err := e.masker.secretsIn(doc)
	return err == nil && !slices.ContainsFunc(places, func(s span) bool {
		i, ok := slices.BinarySearchFunc(masked, s.Start, compareToOffset)
		return !ok || masked[i].End < s.End
	})
}

// describe says what an edit does to a secret that is not in its place. If it was moved, it is now at offset.
func (e edit) describe(s secret, edited document, offset int, isMoved bool) string {
	name := e.shown.labelAt(s.offset)
	own, isField := e.shown.fieldAt(s.offset)
	hasKey := isField && slices.ContainsFunc(edited.fields, func(f field) bool { return f.key == own.key })
	there, _ := edited.fieldAt(offset)
	switch {
	case isMoved && there.key == own.key:
		return "changes what stands around the masked value of " + name
	case isMoved:
		return "moves the masked value of " + name + " to " + edited.labelAt(offset)
	case hasKey:
		return "replaces the masked value of " + name
	default:
		return "removes the masked value of " + name
	}
}
