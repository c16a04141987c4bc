package kindtest

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind"
)

// CheckKeys holds a kind's list of keys to its spec. A key that is missing from the spec's JSON could be changed
// without a person's confirmation, and one that is missing from the list would have no flag.
func CheckKeys(t *testing.T, k *kind.Kind, subject Subject) {
	p, err := kind.Set{k}.Parse(PresetName, []byte(subject.Serve(t, nil)))
	must(t, err)
	var inSpec []string
	for _, field := range reflect.VisibleFields(reflect.Indirect(reflect.ValueOf(p.Rules.Spec())).Type()) {
		if field.Anonymous || !field.IsExported() {
			continue
		}
		inFile, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if field.Tag.Get("json") == "-" {
			t.Errorf("key %s is not in the digest", inFile)
		}
		inSpec = append(inSpec, inFile)
	}
	var listed []string
	for _, key := range k.Keys {
		listed = append(listed, key.Name)
	}
	slices.Sort(inSpec)
	slices.Sort(listed)
	if !slices.Equal(inSpec, listed) {
		t.Errorf("the spec has the keys %q, and the kind lists %q", inSpec, listed)
	}
}
