package shape

import (
	"bytes"
	"slices"

	"github.com/warden/warden/broker/internal/scrub"
)

// Hide masks the values of these members of a JSON body, whatever type it is given, at any depth, and leaves every other byte.
// It is for the credentials that an API puts into otherwise harmless replies.
func (r *Reply) Hide(names []string) {
	if r.Binary || !slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(r.Body, []byte(name)) }) {
		return
	}
	body := bytes.TrimPrefix(r.Body, []byte("\uFEFF"))
	in := newDecoder(body)
	var out []byte
	for done := 0; ; {
		token, err := in.ReadToken()
		if err != nil {
			if done > 0 {
				r.Body = slices.Concat(out, body[done:])
			}
			return
		}
		if kind, count := in.StackIndex(in.StackDepth()); kind != '{' || count%2 == 0 || token.Kind() != '"' || !slices.Contains(names, token.String()) {
			continue
		}
		value, err := in.ReadValue()
		if end := int(in.InputOffset()); err == nil && value.Kind() != 'n' && string(value) != `""` {
			out, done = append(append(out, body[done:end-len(value)]...), `"`+scrub.Mask+`"`...), end
			r.Redactions++
		}
	}
}
