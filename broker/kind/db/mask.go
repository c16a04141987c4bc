package db

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
)

// keepJSON returns the Shape of a result. A mask in a number, or after a backslash, would leave JSON unreadable, so a
// result that held a secret is masked again, value by value.
func keepJSON(body []byte, scrubber *scrub.Scrubber) func(clean []byte) kind.View {
	return func(clean []byte) kind.View {
		if bytes.Equal(clean, body) {
			return kind.View{Body: clean}
		}
		masked, isJSON := maskValues(body, scrubber)
		if !isJSON {
			return kind.View{Body: clean}
		}
		masked, _ = scrubber.Bytes(masked) // A secret may span several values.
		return kind.View{Body: masked}
	}
}

func maskValues(body []byte, scrubber *scrub.Scrubber) (masked []byte, isJSON bool) {
	in := jsontext.NewDecoder(bytes.NewReader(body), jsontext.AllowDuplicateNames(true))
	copied := 0
	for {
		if next := in.PeekKind(); next != '"' && next != '0' {
			if _, err := in.ReadToken(); err != nil {
				return append(masked, body[copied:]...), errors.Is(err, io.EOF)
			}
			continue
		}
		value, err := in.ReadValue()
		if err != nil {
			return nil, false
		}
		clean, count := scrubber.Bytes(value)
		if count == 0 {
			continue
		}
		if value.Kind() == '0' || !jsontext.Value(clean).IsValid() {
			clean = []byte(`"` + scrub.Mask + `"`)
		}
		end := int(in.InputOffset())
		masked = append(masked, body[copied:end-len(value)]...)
		masked = append(masked, clean...)
		copied = end
	}
}
