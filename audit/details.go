package audit

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Size stands in for a value that is not logged.
type Size struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
	// Whole marks a name that is neither cut nor left out. If the record is then too long, it is refused.
	Whole bool `json:"-"`
}

// Details holds the names and sizes of an action's values, in lists that its kind names. Each list that is not empty
// becomes a top-level key of the record. A record is refused if a list has the name of one of the log's own keys.
type Details map[string][]Size

// ownKeys is the set of JSON keys that a record or a row has for itself.
var ownKeys = sync.OnceValue(func() map[string]bool {
	keys := map[string]bool{}
	for _, owner := range []reflect.Type{reflect.TypeFor[record](), reflect.TypeFor[Row]()} {
		for _, field := range reflect.VisibleFields(owner) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys[key] = true
		}
	}
	return keys
})

// checkKeys refuses a list that a reader would take for another part of the record.
func (d Details) checkKeys() error {
	for key := range d {
		if ownKeys()[key] {
			return fmt.Errorf("%q cannot name a list of details, since the log uses that key", key)
		}
	}
	return nil
}

// lenientSizes reads any value that is not a list of sizes as an empty list. Every key that a record has no field for
// lands in Details, and one that a later version wrote must not make the record count as damaged.
var lenientSizes = sync.OnceValue(func() json.Options {
	return json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, sizes *[]Size) error {
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if json.Unmarshal(value, sizes, json.RejectUnknownMembers(true)) != nil {
			*sizes = nil
		}
		return nil
	}))
})

// decodeRecord reads one line, and passes over the keys that this version does not know.
func decodeRecord(line []byte) (*record, error) {
	var r record
	if err := json.Unmarshal(line, &r, lenientSizes()); err != nil {
		return nil, err
	}
	maps.DeleteFunc(r.Details, func(key string, sizes []Size) bool { return len(sizes) == 0 || ownKeys()[key] })
	return &r, nil
}
