package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits of an outline.
const (
	outlineDepth  = 2
	outlineBytes  = 1200
	sampledItems  = 3
	namesPerLevel = 200
)

// Outline names the fields of a JSON body's first records, two levels deep, or returns "".
func Outline(body []byte) string {
	o := outliner{in: newDecoder(body)}
	if err := o.value("", 0); err != nil {
		return ""
	}
	fields := slices.Concat(o.levels[:]...)
	size := 0
	for i, field := range fields {
		if size > outlineBytes {
			return strings.Join(fields[:i], ", ") + ", …"
		}
		size += len(", ") + len(field)
	}
	return strings.Join(fields, ", ")
}

type outliner struct {
	in *jsontext.Decoder
	// levels holds the dotted names that were found at each depth.
	levels [outlineDepth][]string
}

func (o *outliner) value(prefix string, depth int) error {
	kind := o.in.PeekKind()
	if !opens(kind) || depth == outlineDepth {
		return o.in.SkipValue()
	}
	if _, err := o.in.ReadToken(); err != nil {
		return err
	}
	for i := 0; !closes(o.in.PeekKind()); i++ {
		var err error
		switch {
		case kind == '{':
			err = o.member(prefix, depth)
		case i < sampledItems:
			err = o.value(prefix, depth)
		case o.in.StackDepth() == 1: // Nothing follows the outermost array, so its other items need not be read.
			return nil
		default:
			err = o.in.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	_, err := o.in.ReadToken()
	return err
}

func (o *outliner) member(prefix string, depth int) error {
	name, err := o.in.ReadToken()
	if err != nil {
		return err
	}
	field := fmt.Sprintf("%s%.60s", prefix, name.String())
	if len(o.levels[depth]) < namesPerLevel && !slices.Contains(o.levels[depth], field) {
		o.levels[depth] = append(o.levels[depth], field)
	}
	return o.value(field+".", depth+1)
}
