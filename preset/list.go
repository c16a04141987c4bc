package preset

import (
	"fmt"
	"slices"
	"strings"
)

// TrimAll removes the space around each entry of list, in place, and returns list.
func TrimAll(list []string) []string {
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

// SplitList splits a flag's value on commas, but not within a regex's brackets.
func SplitList(value string) []string {
	var items []string
	// closer is the bracket that would end the open one, or 0.
	var closer byte
	start := 0
	for i := 0; i < len(value); i++ {
		c := value[i]
		switch {
		case c == '\\':
			i++
		case closer == ']' && strings.HasPrefix(value[i:], "[:") && strings.Contains(value[i:], ":]"):
			// This is a named class such as [:alpha:], whose bracket does not end the class around it.
			i += strings.Index(value[i:], ":]") + 1
		case closer != 0:
			if c == closer {
				closer = 0
			}
		case c == '[':
			closer = ']'
		case c == '{':
			closer = '}'
		case c == ',':
			items = append(items, strings.TrimSpace(value[start:i]))
			start = i + 1
		}
	}
	return append(items, strings.TrimSpace(value[start:]))
}

// Brief lists names for an agent: sorted, each once, and not too many.
func Brief(items []string) string {
	const most = 20
	items = slices.Compact(slices.Sorted(slices.Values(items)))
	switch {
	case len(items) == 0:
		return "nothing"
	case len(items) > most:
		return fmt.Sprintf("%s and %d more (see list_presets)", strings.Join(items[:most], ", "), len(items)-most)
	default:
		return strings.Join(items, ", ")
	}
}
