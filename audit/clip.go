package audit

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A client chooses much of a record's text. These limits keep it from filling the disk with a few calls.
const (
	// maxText is the limit in bytes for every text field, unless the field's `max` tag gives another.
	maxText = 128
	// maxSizes is the limit for the length of each list in Details, and maxName for its key and each name in it.
	maxSizes = 64
	maxName  = 64
	// maxLine is the limit for a whole line. No longer line is written, and a reader takes one for damage.
	maxLine = 1 << 20
)

// A textField is a field of a record that holds a string.
type textField struct {
	index []int
	limit int
}

// textFields finds the fields by reflection, so that a new one is clipped without being named here.
var textFields = sync.OnceValue(func() []textField {
	var fields []textField
	for _, field := range reflect.VisibleFields(reflect.TypeFor[record]()) {
		if field.Type.Kind() != reflect.String {
			continue
		}
		limit, err := strconv.Atoi(field.Tag.Get("max"))
		if err != nil {
			limit = maxText
		}
		fields = append(fields, textField{index: field.Index, limit: limit})
	}
	return fields
})

// clip cuts each part of r to its limit, and leaves a mark that says how much there was.
func (r *record) clip() {
	fields := reflect.ValueOf(r).Elem()
	for _, field := range textFields() {
		text := fields.FieldByIndex(field.index)
		if text.Len() > field.limit {
			text.SetString(clipText(text.String(), field.limit))
		}
	}
	r.Details = clipDetails(r.Details)
}

func clipText(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d bytes)", strings.ToValidUTF8(text[:limit], ""), len(text))
}

// clipDetails also drops the empty lists. It never changes details, since the caller may go on using its map.
func clipDetails(details Details) Details {
	if len(details) == 0 {
		return nil
	}
	clipped := make(Details, len(details))
	for key, sizes := range details {
		if len(sizes) > 0 {
			clipped[clipText(key, maxName)] = clipSizes(sizes)
		}
	}
	return clipped
}

func clipSizes(sizes []Size) []Size {
	hasLongName := slices.ContainsFunc(sizes, func(size Size) bool { return len(size.Name) > maxName })
	if len(sizes) <= maxSizes && !hasLongName {
		return sizes
	}
	var clipped []Size
	for i, size := range sizes {
		if size.Whole {
			clipped = append(clipped, size)
		} else if i < maxSizes {
			clipped = append(clipped, Size{Name: clipText(size.Name, maxName), Bytes: size.Bytes})
		}
	}
	if leftOut := len(sizes) - len(clipped); leftOut > 0 {
		clipped = append(clipped, Size{Name: fmt.Sprintf("… (%d more)", leftOut)})
	}
	return clipped
}
